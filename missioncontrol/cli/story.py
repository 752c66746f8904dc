"""`missioncontrol why`"""

from textwrap import indent
from typing import Annotated

import typer

from missioncontrol.cli.client import connect
from missioncontrol.cli.output import Json, details, moment, money, report


def why(
    about: Annotated[list[str], typer.Argument(help="`task 12` or just `12`, `mission 3`, `run 40`, or a commit.")],
    as_json: Json = False,
) -> None:
    """Tell the story of a task, mission, run or landed commit: who asked, what was tried, and what it waits for."""
    story = connect().get("why", about=" ".join(about))
    lines = [f"{story['subject'].capitalize()} {story['id']}: {story['title']}", ""]
    for entry in story["entries"]:
        stamp = f"{moment(entry['at'])}  "
        # Indented, so that an agent's words cannot pass for an entry.
        lines.append(stamp + indent(f"{entry['text']}\n{indent(entry['detail'], '  ')}", " " * len(stamp)).strip())
    cost = money(story["cost_usd"]) + (", and some of it is unpriced" if story["unpriced"] else "")
    lines += ["", details({"Status": story["status"], "Cost": cost, "Waiting": story["why_waiting"]})]
    report(story, as_json, "\n".join(lines))
