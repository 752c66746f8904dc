"""Benchmarks. Each module has a `measure(folder)` that yields figures, and runs in a process of its own."""

import statistics
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """`goal` is an upper bound unless `at_least` is set."""

    name: str
    value: float
    unit: str
    goal: float | None = None
    at_least: bool = False

    @property
    def result(self):
        return f"{self.value:{',.0f' if self.value >= 100 else '.3g'}} {self.unit}".strip()

    def row(self):
        if self.goal is None:
            return f"| {self.name} | {self.result} | | |"
        met = self.value >= self.goal if self.at_least else self.value <= self.goal
        bound = "at least" if self.at_least else "at most"
        return f"| {self.name} | {self.result} | {bound} {self.goal:,} | {'met' if met else 'MISSED'} |"


def milliseconds(action, times):
    """How long each of several calls took."""
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        taken.append((time.perf_counter() - started) * 1000)
    return taken


def time_get(client, path, times=30):
    return p50(milliseconds(lambda: client.get(path).raise_for_status(), times))


def p50(values):
    return statistics.median(values)


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]
