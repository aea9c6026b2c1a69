"""The benchmark's intervals, on which its verdicts rest."""
import pytest

from bench.estimate import MISSED
from bench.turns import Timings


def timings(*processes):
    return Timings(by_round=[list(steps) for steps in zip(*processes)],
                   by_process=dict(enumerate(processes)))


@pytest.mark.parametrize("ours, theirs", [(1, 1), (4, 1), (1, 4), (4, 4)])
def test_a_clear_slowdown_is_a_miss_with_any_number_of_processes(ours, theirs):
    added = timings(*[[130, 131, 129]] * ours).beyond(timings(*[[100, 100, 100]] * theirs))
    assert (added.value, added.margin) == pytest.approx((30, 4.30 / 3**0.5))
    assert added.verdict(0) == MISSED


def test_processes_that_differ_widen_the_interval():
    added = timings([110] * 3, [150] * 3).beyond(timings([100] * 3, [100] * 3))
    assert (added.value, added.margin) == pytest.approx((30, 12.71 * 20))
