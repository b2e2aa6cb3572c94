"""A row of the benchmark's table: what is measured, against what, and the target."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    median: float
    p99: float
    unit: str
    samples: int

    @staticmethod
    def of(values: Sequence[float], unit: str) -> "Figure":
        """For values of which the larger are the worse."""
        p99 = sorted(values)[len(values) * 99 // 100]
        return Figure(statistics.median(values), p99, unit, len(values))

    @staticmethod
    def of_rounds(rounds: Sequence["Figure"]) -> "Figure":
        return Figure(
            statistics.median(each.median for each in rounds),
            statistics.median(each.p99 for each in rounds),
            rounds[0].unit,
            sum(each.samples for each in rounds),
        )


@dataclass(frozen=True)
class Result:
    figure: Figure
    baseline: Figure | None = None

    @property
    def value(self) -> float:
        """What a target applies to: the ratio of the medians, if there is a baseline."""
        return self.figure.median / (self.baseline.median if self.baseline else 1)


@dataclass(frozen=True)
class Target:
    bound: float
    is_least: bool

    def met_by(self, value: float) -> bool:
        return value >= self.bound if self.is_least else value <= self.bound

    def margin(self, value: float) -> float:
        """How many times better than the bound a value is."""
        return value / self.bound if self.is_least else self.bound / max(value, 1e-9)


def at_most(bound: float) -> Target:
    return Target(bound, is_least=False)


def at_least(bound: float) -> Target:
    return Target(bound, is_least=True)


def parse(output: str) -> dict[str, Figure]:
    """The figures among what a program in bench/ has printed, by name."""
    lines = [line.split("\t") for line in output.splitlines() if line.count("\t") == 4]
    return {
        name: Figure(float(median), float(p99), unit, int(samples))
        for name, median, p99, unit, samples in lines
    }
