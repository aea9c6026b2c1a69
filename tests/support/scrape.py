"""The Prometheus text format, parsed strictly enough to notice a malformed line."""

import re
import urllib.request
from collections import Counter, defaultdict
from dataclasses import dataclass

from .waiting import DEADLINE_SECONDS

_LABEL = r'(\w+)="((?:[^"\\]|\\.)*)"'
_SAMPLE = re.compile(rf"(?P<name>[\w:]+)(?:\{{(?P<labels>(?:{_LABEL},?)*)\}})? (?P<value>\S+)")

# A proxy in the environment must not see requests for loopback.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Sample:
    name: str
    labels: dict[str, str]
    value: float

    @property
    def series(self) -> tuple[str, tuple[tuple[str, str], ...]]:
        return self.name, tuple(sorted(self.labels.items()))


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], text)


def _parse_sample(line: str) -> Sample:
    match = _SAMPLE.fullmatch(line)
    if not match:
        raise ValueError(f"not a sample: {line!r}")
    labels = {name: _unescape(value) for name, value in re.findall(_LABEL, match["labels"] or "")}
    return Sample(match["name"], labels, float(match["value"]))


class Scrape:
    """One answer of /metrics. Keyword arguments select samples by label value."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", text, re.MULTILINE))
        self.help = dict(re.findall(r"^# HELP (\S+) (.*)$", text, re.MULTILINE))
        self.samples = [_parse_sample(line) for line in text.split("\n") if line and line[0] != "#"]

    @classmethod
    def fetch(cls, url: str) -> "Scrape":
        with DIRECT.open(url, timeout=DEADLINE_SECONDS) as response:
            return cls(response.read().decode())

    def select(self, name: str, /, **labels: object) -> list[Sample]:
        return [
            sample
            for sample in self.samples
            if sample.name == name
            and all(sample.labels.get(label) == str(value) for label, value in labels.items())
        ]

    def total(self, name: str, /, **labels: object) -> float | None:
        """The sum, or None if nothing matches: the product tells absent from zero."""
        samples = self.select(name, **labels)
        return sum(sample.value for sample in samples) if samples else None

    def one(self, name: str, /, **labels: object) -> Sample:
        samples = self.select(name, **labels)
        if len(samples) != 1:
            raise LookupError(f"expected one {name}{labels}, found {samples}")
        return samples[0]

    def by(self, name: str, label: str, /, **labels: object) -> dict[str, float]:
        """As PromQL's `sum by (label)`; samples without the label add up under ""."""
        sums: dict[str, float] = defaultdict(float)
        for sample in self.select(name, **labels):
            sums[sample.labels.get(label, "")] += sample.value
        return dict(sums)

    def duplicates(self) -> list[object]:
        """Series that appear twice, which promtool's lint does not notice."""
        counts = Counter(sample.series for sample in self.samples)
        return [series for series, count in counts.items() if count > 1]

    def fallen_since(self, earlier: "Scrape") -> list[Sample]:
        """The counters and histogram parts that are lower here than in `earlier`."""
        before = {sample.series: sample.value for sample in earlier.samples}
        return [
            sample
            for sample in self.samples
            if self._accumulates(sample.name) and sample.value < before.get(sample.series, 0)
        ]

    def _accumulates(self, name: str) -> bool:
        family = name.rpartition("_")[0]
        return self.types.get(name) == "counter" or self.types.get(family) == "histogram"
