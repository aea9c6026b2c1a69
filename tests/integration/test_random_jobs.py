"""Seeded random jobs under caps and changes of mode: totals are exact, and no series falls."""

import random
from collections import Counter

import pytest

from .driver_types import PAGEABLE
from .guests import Guest, await_tracing
from .machine import SECONDS_PER_BLOCK
from .remote_job import RemoteJob, launch_call

NAMES = [f"kernel_{number}" for number in range(12)]


class RandomJob:
    """Each action keeps count of what it has done."""

    def __init__(self, job: RemoteJob, exporter, switch, chance):
        self.job, self.exporter, self.switch, self.chance = job, exporter, switch, chance
        self.kernels = {name: job.kernel(name) for name in NAMES}
        self.stream, self.memory = job.cuStreamCreate(..., 0), job.cuMemAlloc_v2(..., 1 << 20)
        self.graphs = []
        self.guest, self.guest_is_on = Guest(job), False
        self.launches, self.totals = Counter(), Counter()

    def _queue(self, name, times):
        blocks = 10 * (1 + NAMES.index(name))
        self.job.repeat(times, launch_call(self.kernels[name], blocks, self.stream))

    def launch(self):
        name, times = self.chance.choice(NAMES), self.chance.randint(1, 100)
        self._queue(name, times)
        self.launches[name] += times

    def capture(self):
        contents = Counter(self.chance.choices(NAMES, k=self.chance.randint(1, 5)))
        self.job.cuStreamBeginCapture_v2(self.stream, 0)
        for name, times in contents.items():
            self._queue(name, times)
        graph = self.job.cuStreamEndCapture(self.stream, ...)
        self.graphs.append((self.job.cuGraphInstantiateWithFlags(..., graph, 0), contents))

    def replay(self):
        if not self.graphs:
            self.capture()
        (graph, contents), times = self.chance.choice(self.graphs), self.chance.randint(1, 20)
        self.job.repeat(times, ("cuGraphLaunch", graph, self.stream))
        self.totals["cuda_graph_launches_total"] += times
        self.launches.update({name: count * times for name, count in contents.items()})

    def destroy(self):
        if self.graphs:
            self.job.cuGraphExecDestroy(self.graphs.pop(0)[0])

    def copy(self):
        size = self.chance.randint(1, 100_000)
        self.job.cuMemcpyHtoD_v2(self.memory, PAGEABLE, size)
        self.totals["cuda_memcpy_bytes_total"] += size

    def change_mode(self):
        mode = self.chance.choice(["light", "sampled"])
        self.switch.write_text(mode)
        state = "off" if mode == "light" else "yielded" if self.guest_is_on else "active"
        await_tracing(self.exporter, self.job, state, mode)

    def profile(self):
        self.guest.stop() if self.guest_is_on else self.guest.start()
        self.guest_is_on = not self.guest_is_on

    def act(self):
        weights = {"launch": 12, "replay": 5, "capture": 2, "destroy": 1, "copy": 2}
        weights |= {"change_mode": 2, "profile": 1}
        getattr(self, self.chance.choices(list(weights), list(weights.values()))[0])()


@pytest.mark.parametrize("seed", range(6))
def test_totals_are_exact_and_no_series_falls(exporter, job_in_mode, tmp_path, seed):
    chance, switch = random.Random(seed), tmp_path / "mode"
    caps = {"max_kernels": chance.choice([2, 4, 8, 64]), "max_functions": chance.choice([40, 64])}
    job = job_in_mode("exact" if seed % 2 else "sampled", mode_file=switch, **caps)
    model = RandomJob(job, exporter, switch, chance)
    # A series may be absent for a while, so each is held against its last value.
    history = exporter.scrape()

    def check(scrape):
        assert scrape.fallen_since(history) == scrape.duplicates() == []
        history.samples = list({s.series: s for s in history.samples + scrape.samples}.values())
        # A name that is admitted late leaves its past in `other`.
        by_kernel = scrape.by("cuda_kernel_launches_total", "kernel")
        assert sum(by_kernel.values()) == sum(model.launches.values())
        assert len(by_kernel.keys() - {"other"}) <= caps["max_kernels"]
        assert all(by_kernel.get(name, 0) <= count for name, count in model.launches.items())
        assert {name: scrape.total(name) for name in model.totals} == model.totals

    for _ in range(12):
        for _ in range(chance.randint(1, 8)):
            model.act()
        check(job.seen_by(exporter))
    job.cuCtxSynchronize()
    final = job.finish(exporter)
    check(final)
    assert final.total("cuda_workload_kernel_launches_total") == sum(model.launches.values())
    blocks = sum(10 * (1 + NAMES.index(name)) * count for name, count in model.launches.items())
    seconds = final.total("cuda_workload_kernel_seconds_total")
    assert 0 < seconds <= 1.05 * blocks * SECONDS_PER_BLOCK
