"""Showing a task's progress as it happens."""

import textwrap
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import typer

from missioncontrol.cli.client import Client, Unreachable
from missioncontrol.cli.output import Row, money, report, say, shorten

SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 0.3
RESTART_SECONDS = 60
EXIT_STATUSES = {"done": 0, "failed": 1, "cancelled": 1}
NEEDS_OPERATOR = 3
INTERRUPTED = 130
OUTPUT_LINES = 20


def pause_since(started: float) -> None:
    """Before asking again. Quick work is seen to end at once, and slow work is not asked about all the time."""
    time.sleep(min(max((time.monotonic() - started) / 4, SHORTEST_PAUSE), LONGEST_PAUSE))


def follow_task(api: Client, task_id: int, as_json: bool, *, since: str = "") -> NoReturn:
    """Until it ends or needs the operator. What was over by the time `since` is left out."""
    try:
        task = Follower(api, task_id, since, err=as_json).follow()
    except KeyboardInterrupt:
        say(f"\nStopped following. Task {task_id} goes on: `missioncontrol task follow {task_id}`.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    report(task, as_json, describe_outcome(task))
    raise typer.Exit(EXIT_STATUSES.get(task["status"], NEEDS_OPERATOR))


def describe_outcome(task: Row) -> str:
    name, cost = f"Task {task['id']}", money(task["cost_usd"])
    if task["merged_commit"]:
        return f"{name} landed as {task['merged_commit'][:12]}. It cost {cost}."
    sentences = [f"{name} is {task['status'].replace('_', ' ')}.", task["why_waiting"], f"It has cost {cost}."]
    return "\n".join(filter(None, [" ".join(filter(None, sentences)), suggest_next(task)]))


def suggest_next(task: Row) -> str:
    if task["awaiting"] == "answer":
        return f'Next: missioncontrol task answer {task["id"]} "…"'
    if task["awaiting"] == "operator_review":
        return f"Next: missioncontrol task diff|checkout|approve|reject {task['id']}"
    if task["status"] in ("blocked", "failed"):
        return f"Next: missioncontrol task show|retry|cancel {task['id']}"
    return ""


def _is_at_rest(task: Row) -> bool:
    return task["status"] in EXIT_STATUSES or bool(suggest_next(task))


class Follower:
    def __init__(self, api: Client, task_id: int, since: str, *, err: bool) -> None:
        self._api, self._task_id, self._since, self._err = api, task_id, since, err
        self._state = ("", "")
        self._last_event = 0
        self._shown_checks: set[int] = set()
        self._last_steps: dict[int, int] = {}
        self._ended_runs: set[int] = set()
        self._open_stream = ""

    def follow(self) -> Row:
        started = answered = time.monotonic()
        task = self._catch_up()
        while not _is_at_rest(task):
            pause_since(started)
            try:
                task, answered = self._catch_up(), time.monotonic()
            except Unreachable:
                if time.monotonic() - answered > RESTART_SECONDS:
                    raise
                self._show_state(task | {"why_waiting": "Mission Control does not answer. Waiting for it."})
        self._end_stream()
        return task

    def _catch_up(self) -> Row:
        """Read in the reverse order of writing, so that nothing is shown before what led to it."""
        task = self._api.get(f"tasks/{self._task_id}")
        events = self._api.rows("events", task=self._task_id, after=self._last_event)
        checks = self._api.get(f"tasks/{self._task_id}/checks")["results"] if events else []
        runs = self._api.rows("runs", task=self._task_id)
        self._last_event = max([self._last_event, *(event["id"] for event in events)])
        news: list[tuple[str, Callable[[], None]]] = [
            *((event["created_at"], partial(self._show_event, event)) for event in self._recent(events)),
            *((check["created_at"], partial(self._show_check, check)) for check in self._recent(checks)),
            *((run["started_at"] or "", partial(self._show_run, run)) for run in self._recent(runs, "finished_at")),
        ]
        for _, show in sorted(news, key=lambda item: item[0]):
            show()
        if not events and not _is_at_rest(task):  # An event may be newer than the status that was read before it.
            self._show_state(task)
        return task

    def _recent(self, rows: list[Row], ended: str = "created_at") -> list[Row]:
        return [row for row in reversed(rows) if row[ended] is None or row[ended] > self._since]

    def _show_state(self, task: Row) -> None:
        if (state := (task["status"], task["why_waiting"])) != self._state:
            self._state = state
            self._line(f"[{task['status'].replace('_', ' ')}] {task['why_waiting']}".strip(), fg="cyan")

    def _show_event(self, event: Row) -> None:
        self._line("* " + event["summary"].strip().replace("\n", "\n  "), bold=True)

    def _show_check(self, check: Row) -> None:
        if check["id"] in self._shown_checks:
            return
        self._shown_checks.add(check["id"])
        self._line(f"* {describe_check(check)}", fg="green" if check["passed"] else "red")
        if tail := [] if check["passed"] else check["output"].splitlines()[-OUTPUT_LINES:]:
            self._line(textwrap.indent("\n".join(tail), "    "))

    def _show_run(self, run: Row) -> None:
        if run["id"] in self._ended_runs:
            return
        for step in self._api.get(f"runs/{run['id']}/transcript", after=self._last_steps.get(run["id"]))["results"]:
            self._last_steps[run["id"]] = step["seq"]
            self._show_step(step)
        if run["finished_at"]:
            self._ended_runs.add(run["id"])

    def _show_step(self, step: Row) -> None:
        match step["kind"]:
            case "text" | "output" | "reasoning":
                self._stream(step["kind"], step["text"])
            case "tool_call":
                self._line(f"    > {step['tool']} {shorten(step['text'], 160)}", fg="blue")
            case _:
                self._line(f"      {shorten(step['text'], 160)}", fg="red" if step["failed"] else None, dim=True)

    def _stream(self, kind: str, text: str) -> None:
        """Indented, so that what an agent writes cannot pass for a line of Mission Control's own."""
        if kind != self._open_stream:
            self._end_stream()
        body = text.removesuffix("\n").replace("\n", "\n    ")
        ends_line = text.endswith("\n")
        say(body if self._open_stream else f"    {body}", nl=ends_line, dim=kind == "reasoning", err=self._err)
        self._open_stream = "" if ends_line else kind

    def _end_stream(self) -> None:
        if self._open_stream:
            self._open_stream = ""
            say(err=self._err)

    def _line(self, text: str, **style: Any) -> None:
        self._end_stream()
        say(text, err=self._err, **style)


def describe_check(check: Row) -> str:
    name = "Set-up" if check["is_setup"] else "Check"
    place = " in the merge queue" if check["stage"] == "merge" else ""
    result = "passed" if check["passed"] else "failed"
    command = shorten("; ".join(check["command"].strip().splitlines()), 80)
    return f"{name} `{command}` {result}{place} ({check['seconds']:.1f} s)."
