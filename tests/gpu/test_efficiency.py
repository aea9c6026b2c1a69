"""FLOP utilisation against arithmetic. One process runs all the loads; `-s` shows the figures."""
import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import pytest

from tests.support import PROGRAM, Exporter, Scrape

from .device_series import COUNTED, active_counters, after_counting
from .launchers import PROGRAMS

pytestmark = [pytest.mark.timing,
              pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")]

PEAKS = {"NVIDIA H100 80GB HBM3": 989.4e12, "NVIDIA H200": 989.4e12}
PRODUCTS = ["2048", "4096", "8192", "3840", "7680", "7680 zeros", "7680 bursts"]
CYCLES = "sm__cycles_elapsed.avg"  # The true clock, to hold NVML's against.
LAYERS, WIDTH, WORDS, BATCH, LENGTH = TRANSFORMER = 8, 2048, 8192, 16, 512
# Forward and backward. Attention's backward pass computes the scores again.
FLOPS_PER_STEP = BATCH * LENGTH * WIDTH * (LAYERS * (72 * WIDTH + 14 * LENGTH) + 6 * WORDS)


@dataclass(frozen=True)
class Measured:
    samples: list[Scrape]  # The first is from before the time that is measured.
    flops_a_second: float

    def gain(self, name: str, **labels: str) -> float:
        before, after = (self.samples[at].total(name, **labels) or 0 for at in (0, -1))
        return after - before

    def mean(self, name: str) -> float:
        return self.gain(f"cuda_device_{name}_total") / self.gain(COUNTED)

    @property
    def arithmetic(self) -> float:
        return self.flops_a_second / PEAKS[self.samples[0].one("cuda_device_info").labels["name"]]

    def __str__(self) -> str:
        seconds = "cuda_kernel_seconds_total"
        kernel = max(self.samples[-1].by(seconds, "kernel"), default="no kernel",
                     key=lambda name: self.gain(seconds, kernel=name))
        each = " ".join(f"{scrape.total('cuda_device_flop_utilization_ratio') or 0:.3f}="
                        f"{scrape.total('cuda_device_tensor_active_ratio') or 0:.3f}@"
                        f"{(scrape.total('cuda_device_clock_hertz', clock='sm') or 0) / 1e6:.0f}"
                        for scrape in self.samples[1:])
        cycles = self.mean("hardware_events")
        return (f"measured {self.mean('flop_utilization_seconds'):.2%}, "
                f"arithmetic {self.arithmetic:.2%}; "
                f"tensor active {self.mean('tensor_active_seconds'):.2%}, "
                + (f"{cycles / 1e6:.0f} MHz by counted cycles, " if cycles else "") +
                f"{self.mean('energy_joules'):.0f} W, most in {kernel}\n"
                f"  utilisation=activity@MHz: {each}")


@dataclass(frozen=True)
class Session:
    loads: dict[str, Measured]
    counted_flops: int
    run: Any  # What `summary` said while only the transformer had run.


def samples_of(job: Exporter, first: Scrape, seconds: float) -> list[Scrape]:
    samples = [first]
    while (counted := samples[-1].total(COUNTED) or 0) < (first.total(COUNTED) or 0) + seconds:
        samples.append(job.wait_for_scrape(lambda s: (s.total(COUNTED) or 0) > counted, "samples"))
    return samples


@pytest.fixture(scope="module", params=["gpm", "cupti"])
def session(tmp_path_factory, request):
    directory = tmp_path_factory.mktemp("efficiency") / "snapshots"
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    samples = {}
    settings = {"hardware.source": request.param,
                "hardware.counters": CYCLES if request.param == "cupti" else ""}
    with Exporter.run([sys.executable, PROGRAMS / "counted_flops.py"], directory=directory,
                      env={"CUDA_VISIBLE_DEVICES": first_gpu,
                           "TRANSFORMER": " ".join(map(str, TRANSFORMER))},
                      interval="250ms", max_kernels=400, flops_per_step=FLOPS_PER_STEP,
                      **settings) as job:
        for name in ["transformer", *PRODUCTS]:
            job.send_line(name)
            job.wait_for_stdout(f"{name} runs", 120)
            before = after_counting(job, 0.7)
            if (model := before.one("cuda_device_info").labels["name"]) not in PEAKS:
                pytest.skip(f"has no peak of its own for the {model}")
            job.send_line("mark")
            samples[name] = samples_of(job, before, 6 if name == "transformer" else 2.2)
            if name == "transformer":
                summary = [PROGRAM, "summary", "--directory", directory]
                print(subprocess.check_output(summary, text=True))
                (run,) = json.loads(subprocess.check_output([*summary, "--json"]))["runs"]
        assert job.finish() == 0, job.stderr
        assert active_counters(before) == [request.param], job.stderr
        loads = {name: Measured(taken, float(job.wait_for_stdout(rf"{name} did (\d+)")[1]))
                 for name, taken in samples.items()}
        return Session(loads, int(job.wait_for_stdout(r"counted (\d+)")[1]), run["efficiency"])


@pytest.mark.parametrize("name, points", [*((name, 2) for name in PRODUCTS), ("transformer", 3)])
def test_the_gpus_figure_agrees_with_arithmetic(session, name, points):
    load = session.loads[name]
    print(f"\n{name}: {load}")
    assert load.arithmetic > 0.15
    assert load.mean("flop_utilization_seconds") == pytest.approx(load.arithmetic, abs=points / 100)


def test_the_runs_figures_agree_with_arithmetic(session):
    load, run = session.loads["transformer"], session.run
    step_joules = load.mean("energy_joules") * session.counted_flops / load.flops_a_second
    print(f"arithmetic {load.arithmetic:.2%} and {step_joules:.1f} J a step; the run: {run}")
    assert session.counted_flops == pytest.approx(FLOPS_PER_STEP, rel=0.01)
    assert run["flop_utilization_ratio"] == pytest.approx(load.arithmetic, abs=0.03)
    assert run["model_flop_utilization_ratio"] == pytest.approx(load.arithmetic, abs=0.01)
    assert run["step_energy_joules"] == pytest.approx(step_joules, rel=0.05)
    assert run["gpu_seconds_by_part"]["steps"] == pytest.approx(7.5, abs=1.5)
