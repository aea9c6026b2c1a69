"""Means with 95% intervals, and verdicts that claim nothing smaller than the noise."""
import math
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Sequence, TypeVar

T = TypeVar("T")

# Student's t at 97.5%, by degrees of freedom. The next lower entry errs on the wide side.
_STUDENT = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 9: 2.26, 12: 2.18,
            19: 2.09, 30: 2.04, 60: 2.00}
MISSED = "MISSED"


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float  # Half the width of the interval.

    @classmethod
    def mean(cls, values: Sequence[float]) -> "Estimate":
        if len(values) < 2:
            return cls(fmean(values), math.inf)
        student = _STUDENT[max(degrees for degrees in _STUDENT if degrees < len(values))]
        return cls(fmean(values), student * math.sqrt(variance(values) / len(values)))

    @classmethod
    def paired(cls, values: Sequence[float], baselines: Sequence[float]) -> "Estimate":
        return cls.mean([value - baseline for value, baseline in zip(values, baselines)])

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, math.hypot(self.margin, other.margin))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other * -1

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.margin * abs(factor))

    def __format__(self, style: str) -> str:
        return f"{self.value:+{style}} ± {self.margin:{style}}"

    def verdict(self, target: float | None, noise: float = 0) -> str:
        """`noise` is what the same comparison gave for two identical processes."""
        doubt = max(self.margin, abs(noise))
        words = ["within noise"] if abs(self.value) <= doubt else []
        if target is not None:
            if self.value + doubt <= target:
                words.insert(0, "met")
            else:
                words.insert(0, MISSED if self.value - doubt > target else "unresolved")
        return ", ".join(words)


def met_if(condition: bool) -> str:
    return "met" if condition else MISSED


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def split(values: Sequence[T], parts: int) -> list[Sequence[T]]:
    """Consecutive stretches of nearly equal length, none of them empty."""
    parts = min(parts, len(values))
    return [values[i * len(values) // parts:(i + 1) * len(values) // parts] for i in range(parts)]
