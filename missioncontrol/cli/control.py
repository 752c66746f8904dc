"""Commands about the running instance as a whole."""

import json
import os
import subprocess
import sys

import typer

from missioncontrol.cli.client import Failed, Unreachable, connect
from missioncontrol.cli.output import Json, Row, details, money, report


def login(as_json: Json = False) -> None:
    """Print a link that signs you in to the dashboard, once."""
    link = connect().post("login-links")
    report(link, as_json, link["url"])


def status(as_json: Json = False) -> None:
    """Show the instance's health, its work and today's spend. Exits with 1 if work cannot run."""
    api = connect()
    state = api.get("status")
    has_database = all(part["ok"] for part in state["health"] if part["name"] == "database")
    overview = api.get("overview") if has_database else {}
    sections = [f"Mission Control at {api.url}", _describe_health(state["health"]), _describe_work(overview)]
    report(overview | state | {"url": api.url}, as_json, "\n\n".join(filter(None, sections)))
    raise typer.Exit(0 if state["ok"] else 1)


def doctor(as_json: Json = False) -> None:
    """Try git, the sandbox and each provider, and say how to fix what fails. It costs nothing."""
    try:
        health = connect().post("doctor")["health"]
    except Failed as failure:
        if os.environ.get("MISSIONCONTROL_URL") and not isinstance(failure, Unreachable):
            raise
        health = [{"name": "instance", "ok": False, "detail": str(failure)}, *_diagnose_machine()]
    ok = all(part["ok"] for part in health)
    report({"ok": ok, "health": health}, as_json, _describe_health(health))
    raise typer.Exit(0 if ok else 1)


def stop(as_json: Json = False) -> None:
    """Interrupt every agent and hold all work, keeping what has been done."""
    report(connect().post("stop"), as_json, "Stopped all agents. Their work is kept until `missioncontrol resume`.")


def resume(as_json: Json = False) -> None:
    """Let the agents work again."""
    report(connect().post("resume"), as_json, "Resumed all agents.")


def _diagnose_machine() -> list[Row]:
    command = [sys.executable, "-P", "-m", "django", "diagnose", "--settings=missioncontrol.settings"]
    result = subprocess.run(command, capture_output=True, errors="replace")
    if result.returncode:
        return [{"name": "start-up", "ok": False, "detail": result.stderr.strip().rpartition("\n")[2]}]
    return json.loads(result.stdout)


def _describe_health(health: list[Row]) -> str:
    return details({f"{'ok  ' if part['ok'] else 'FAIL'}  {part['name']}": part["detail"] for part in health})


def _describe_work(overview: Row) -> str:
    if not overview:
        return ""
    spend = " of ".join(filter(None, [money(overview["spend_today_usd"]), money(overview["max_daily_usd"])]))
    return details(
        {
            "Stopped": "All agents, until `missioncontrol resume`" if overview["stopped"] else "",
            "Projects": overview["projects"],
            "Agents": overview["agents"],
            "Live runs": overview["live_runs"],
            "Open tasks": _describe_counts(overview["tasks"]) or "none",
            "Needs you": _describe_counts(overview["inbox"]) or "nothing",
            "Done": f"{overview['done_in_24_hours']} in the last 24 hours",
            "Spent today": f"{spend}, {overview['tokens_today']:,} tokens",
        }
    )


def _describe_counts(counts: dict[str, int]) -> list[str]:
    return [f"{name.replace('_', ' ')}: {count}" for name, count in counts.items() if count]
