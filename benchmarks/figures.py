"""What a scenario is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median, quantiles


@dataclass(frozen=True)
class Size:
    scale: float
    rounds: int

    def of(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def alternate(self, *sides: Callable[[], float]) -> list[float]:
        """Each side's median."""
        rounds = [[side() for side in sides] for _ in range(self.rounds)]
        return [median(values) for values in zip(*rounds, strict=True)]


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    baseline: str = ""
    baseline_value: float = 0

    def __str__(self) -> str:
        text = f"{self.name}: {_number(self.value)} {self.unit}"
        if not self.baseline:
            return text
        ratio = self.value / self.baseline_value
        return f"{text} = {ratio:.2f} of {self.baseline} ({_number(self.baseline_value)})"


def p99(values: Sequence[float]) -> float:
    return quantiles(values, n=100, method="inclusive")[98]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
