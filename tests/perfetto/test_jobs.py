"""Perfetto reads the traces of jobs on the stand-in driver."""

from collections import Counter

import pytest

from tests.integration.driver_types import PAGEABLE
from tests.integration.machine import job_command
from tests.integration.remote_job import RemoteJob

from .imported import import_whole

pytestmark = pytest.mark.parametrize("mode", ["sampled", "exact"])
ODD_NAMES = ['"},{"ph":"X"', "ends in \\", "]}", "é€😀\u2028", "<b>&amp;</b>", "'; --", "%s {}"]


def test_threads_streams_graphs_ranges_and_odd_names(run, start_trace, nvtx, mode):
    job = RemoteJob(run(job_command(), mode=mode, **{"nvtx.ranges": "true"}))
    context = job.use_gpu()
    first, second = job.cuStreamCreate(..., 0), job.cuStreamCreate(..., 0)
    memory = job.cuMemAlloc_v2(..., 4096)
    job.on("other").cuCtxSetCurrent(context)
    tracing = start_trace(job).begun()
    job.cuMemcpyHtoDAsync_v2(memory, PAGEABLE, 4096, 0)
    job.cuMemsetD8Async(memory, 0, 64, second)
    for name in ODD_NAMES:
        nvtx(job, "Push", name)
        job.launch(name.encode(), times=100, blocks=7, stream=first)
        job.on("other").launch("beside", times=100, stream=second)
        nvtx(job, "Pop")
    job.cuStreamBeginCapture_v2(first, 0)
    job.launch("inside", times=3, stream=first)
    graph = job.cuGraphInstantiateWithFlags(..., job.cuStreamEndCapture(first, ...), 0)
    job.cuGraphLaunch(graph, first)
    for function in "EachDefaultForm", "OverlapInDomains":
        nvtx(job, function)
    nvtx(job, "Push", "open")
    job.cuCtxSynchronize()
    tracing.stop()

    imported = import_whole(tracing.output)
    assert Counter((call.name, call.tid == job.pid, work.name)
                   for call, work in imported.arrows) == {
        ("cuMemcpyHtoDAsync", True, "copy host_to_device"): 1,
        ("cuMemsetD8Async", True, "memset"): 1,
        **{("cuLaunchKernel", True, name): 100 for name in ODD_NAMES},
        ("cuLaunchKernel", False, "beside"): 100 * len(ODD_NAMES),
        **({("cuGraphLaunch", True, "graph"): 1} if mode == "sampled" else
           {("cuGraphLaunch", True, "inside"): 3}),
    }
    assert {each.name for each in imported.slices if each.category == "nvtx"} > {
        *ODD_NAMES, "mark", "left:first", "right:second", "open"}
    assert imported.processes[job.pid] == "job.py"
    assert "interrupted" in imported.notes[0].name


def test_several_processes_keep_their_own_tracks(run, tmp_path, mode):
    output = tmp_path / "run.json"
    job = RemoteJob(run(job_command(), mode=mode, options=["--trace", output]))
    assert job.ask("in_children", 3, ("launch_once",), ("call", "cuCtxSynchronize")) == [0] * 3
    assert job.process.finish() == 0
    arrows = import_whole(output).arrows
    assert len({work.pid for call, work in arrows if call.pid == work.pid}) == 3
    assert all(work.track.startswith("cuda:0 ") for _, work in arrows)


def test_a_truncated_trace_says_so(run, start_trace, mode):
    job = RemoteJob(run(job_command(), mode=mode))
    job.use_gpu()
    tracing = start_trace(job, **{"max-size": "200kB"}).begun()
    job.launch("step", times=3000)
    tracing.result()
    imported = import_whole(tracing.output)
    assert imported.arrows
    note = imported.notes[0]
    assert "at the size limit of 0.2 MB" in note.name
    assert imported.processes[note.pid] == "This trace is truncated"
    assert all(note.start <= each.start <= note.end for each in imported.slices)
