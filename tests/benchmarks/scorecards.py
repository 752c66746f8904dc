"""Scorecards over a long history, through a real instance and over HTTP."""

from tests.benchmarks import Figure, time_get
from tests.benchmarks.pages import fill_history
from tests.system.instance import Instance

ROWS = 100_000


def measure(folder):
    with Instance(folder / "instance") as instance:
        fill_history(instance.start(), folder, ROWS)
        for days in (7, 30, 365):
            path = f"/api/scorecards?days={days}"
            landed = sum(card["landed"] for card in instance.get("/api/scorecards", days=days)["results"])
            yield Figure(f"`GET {path}`, {landed:,} of {ROWS:,} tasks, p50", time_get(instance.api, path), "ms")
