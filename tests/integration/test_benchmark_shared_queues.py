"""How the section `shared_queues` turns its processes' answers into verdicts."""
import itertools
import json
from types import SimpleNamespace

from bench import intrusion
from bench.report import Report
from bench.variant import BARE, EXACT, SAMPLED


class ScriptedStage:
    """PyTorch's processes take their steps and kernels' seconds from lists, in turn."""

    def __init__(self, step_ns, seconds):
        self._step_ns = {variant: itertools.cycle(each) for variant, each in step_ns.items()}
        self._seconds = {variant: itertools.cycle(each) for variant, each in seconds.items()}
        self._kernels = []

    def spawn(self, variant, torch, variables):
        step = next(self._step_ns[variant]) if torch and variant != EXACT else 1000
        self._kernels.append(next(self._seconds[variant]) if torch and variant != BARE else {})
        return SimpleNamespace(
            variant=variant, pid=len(self._kernels) - 1, receive=dict, finish=dict,
            ask=lambda verb, *_: {} if verb == "load" else {"step_ns": [step]})

    def settled_scrape(self):
        return SimpleNamespace(by=lambda name, label, pid: self._kernels[pid])


def torch_rows(tmp_path, step_ns, seconds):
    path = tmp_path / "benchmark.json"
    intrusion.run_shared_queues(SimpleNamespace(scale=1, report=Report(path, {})),
                                ScriptedStage(step_ns, seconds))
    return [(row["sampled, %"], row["verdict"])
            for row in json.loads(path.read_text())[-1]["rows"][4:]]


def test_pytorchs_interval_holds_the_difference_between_processes(tmp_path):
    rows = torch_rows(tmp_path, {BARE: [1000], SAMPLED: [1013, 993]},
                      {EXACT: [{"gemm": 2}], SAMPLED: [{"gemm": 2}]})
    assert rows == [("+0.30 ± 0.56", "met, within noise"), ("+0.00", "met")]


def test_one_process_with_wrong_or_no_seconds_is_a_miss(tmp_path):
    right = {"gemm": 2, "gelu": 1}
    rows = torch_rows(tmp_path, {BARE: [1000], SAMPLED: [1000]},
                      {EXACT: [right], SAMPLED: [right] * 15 + [{"gemm": 2.2}]})
    assert rows[1:] == [("+10.00", "MISSED"), ("-100.00", "MISSED")]
