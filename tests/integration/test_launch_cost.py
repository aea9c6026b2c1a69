"""A warmed-up launch that is not timed takes few instructions, and no lock or system call."""

import pytest

from .machine import PROGRAMS


def counts_of(process):
    assert process.finish() == 0, process.stderr
    pairs = (word.split("=") for word in process.stdout.decode().split())
    return {name: int(count) for name, count in pairs}


@pytest.mark.parametrize("mode", ["light", "sampled", "exact"])
def test_a_launch_stays_on_the_fast_path(exporter, preloaded, mode):
    # What CUPTI does on the job's threads is not the hook's doing.
    process = preloaded([PROGRAMS / "steady_launch"], mode=mode, env={"STANDIN_CUPTI": "brief"})
    if mode == "sampled":
        # So that the second half of its launches meets what a period of the governor leaves.
        exporter.wait_for_scrape(lambda scrape: scrape.total("cuda_kernel_launches_total"))
    counts = counts_of(process)
    launches, timed = counts.pop("launches"), counts.pop("timed")
    assert 0 < timed < launches / 2 if mode == "sampled" else timed == 0
    assert counts == {"allocations": 0, "locks": 0, "system_calls": 0}
    exporter.wait_for_totals({"cuda_kernel_launches_total": launches})


def test_the_probe_notices_each_kind(preloaded):
    counts = counts_of(preloaded([PROGRAMS / "steady_launch", "misbehave"], mode="off"))
    assert (counts["allocations"], counts["locks"], counts["system_calls"]) == (1, 1, 1)


# GCC 12 makes up to 201 and 251. With two contexts, the hook asks for the current.
@pytest.mark.parametrize("mode", ["light", "sampled"])
@pytest.mark.parametrize("gpus, most, exits", [(1, 230, 2), (2, 290, 3)])
def test_the_hooks_take_few_instructions(preloaded, mode, gpus, most, exits):
    counts = counts_of(preloaded([PROGRAMS / "hook_instructions", str(gpus)], mode=mode,
                                 overhead_budget="0.01%", interval="1h"))
    if "optimised" not in counts:
        pytest.skip("the build is not optimised")
    assert (counts["getter"], counts["getter_exits"]) == (7, 1)
    for kind in "kernel", "kernel_ex", "memset", "copy", "mapped_copy", "value":
        assert 50 < counts[kind] <= most and counts[f"{kind}_exits"] == exits, counts
    assert 50 < counts["child"] <= most and counts["child_exits"] == 2, counts
