"""The slash commands. Each takes what was typed after its name; its docstring is its line in Telegram's menu."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents.memory.notes import MEMORIES, MemoryFields, add_memory
from agents.models import Allowance, Memory, Project
from agents.policies import Locale
from agents.runs.pause import resume_all, stop_all
from agents.starter import ensure_ceo
from ceo import reports
from ceo.briefings import write_briefing
from ceo.inbox import WAITING
from ceo.models import Briefing
from ceo.recap import last_looked
from ceo.telegram.alerts import flush_digest
from ceo.telegram.cards import show_card
from ceo.telegram.messages import Offer, say
from ceo.telegram.subjects import state_of
from chat.models import Conversation, Turn
from missioncontrol import health
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Invalid, Refused
from missioncontrol.validation import parse
from missioncontrol.wording import word
from missions.models import Mission, Task
from missions.planning.decisions import approve_mission, reject_mission
from missions.planning.undoing import revert_mission
from missions.story import find_story
from missions.tasks.decisions import reject_task, revert_task
from notifications import outbox
from notifications.models import Event

CHOICES = 8
CARDS = 10
BY_ID = re.compile(r"(?:(task|mission)[\s:]*)?#?([0-9]{1,18})(?:[\s:,]+(.*))?", re.IGNORECASE | re.DOTALL)
SPAN = re.compile(r"([0-9]{1,4}(?:\.[0-9]+)?)\s*(m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)?")
UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class Command:
    description: str
    function: Callable[[str], None]


COMMANDS: dict[str, Command] = {}


def command(name: str) -> Callable[[Callable[[str], None]], Callable[[str], None]]:
    def register(function: Callable[[str], None]) -> Callable[[str], None]:
        COMMANDS[name] = Command(inspect.getdoc(function) or "", function)
        return function

    return register


def run_command(text: str) -> None:
    typed, *rest = text.split(maxsplit=1)
    name = typed.removeprefix("/").partition("@")[0].lower()
    if (chosen := COMMANDS.get("help" if name == "start" else name)) is None:
        hint = "".join(f" Did you mean /{other}?" for other in get_close_matches(name, COMMANDS, 1))
        raise Refused(f"There is no such command.{hint} /help lists them.")
    chosen.function("".join(rest).strip())


def _matching(rows: QuerySet[Any], field: str, words: str) -> list[Any]:
    """The rows with exactly this name, or else those whose name has each of the words."""
    partly = Q(*(Q(**{f"{field}__icontains": each}) for each in words.split()))
    newest = rows.order_by("-pk")
    return list(newest.filter(**{f"{field}__iexact": words})[:CHOICES] or newest.filter(partly)[:CHOICES])


def _ask_which(choices: Sequence[tuple[str, str]], *, final: bool = False) -> None:
    say("Which one?", [Offer.to_run(label, typed, final=final) for label, typed in choices])


def _read_span(text: str) -> timedelta:
    match = SPAN.fullmatch(text.lower().removeprefix("for ").strip())
    if match is None or not float(match[1]):
        raise Invalid(time="Give a length of time, such as 30m, 2h or 1d.")
    return timedelta(**{UNITS[(match[2] or "h")[0]]: float(match[1])})


@command("status")
def status(_: str) -> None:
    """How things stand"""
    lines = [reports.word_status(), *(f"⚠ {part.name}: {part.detail}" for part in health.parts() if not part.ok)]
    say("\n".join([*lines, *(["Notifications are muted. /unmute ends that."] if outbox.is_muted() else [])]))


@command("inbox")
def inbox(_: str) -> None:
    """Whatever waits for you, with its buttons"""
    rows = [row for waiting in WAITING.values() for row in waiting.order_by("-pk")[: CARDS + 1]]
    rows = [Allowance.objects.get(pk=row.data["allowance"]) if isinstance(row, Event) else row for row in rows]
    rows = list(filter(state_of, rows))
    for row in rows[:CARDS]:
        show_card(row, silent=True)
    if rows[CARDS:] or not rows:
        say("More is waiting. Decide these, then send /inbox again." if rows else "Nothing needs you.")


@command("squad")
def squad(_: str) -> None:
    """The agents, and what each is doing"""
    say(reports.word_squad())


@command("missions")
def missions(_: str) -> None:
    """Open missions, with buttons for the proposed ones"""
    say(reports.word_missions())
    for mission in WAITING["proposals"].order_by("-pk")[:CARDS]:
        show_card(mission, silent=True)


@command("project")
def project(name: str) -> None:
    """One project in depth, by its name or id"""
    by_id = list(Project.objects.filter(pk=name)) if name.isascii() and name.isdecimal() else []
    found = by_id or _matching(Project.objects.all(), "name", name)
    if not found:
        raise Refused("No project has such a name or id." if name else "There are no projects yet.")
    if len(found) == 1:
        say(reports.word_project(found[0]))
    else:
        _ask_which([(each.name, f"/project {each.pk}") for each in found])


@command("approve")
def approve(argument: str) -> None:
    """Approve a mission, by its id or part of its title"""
    _decide("approve", argument)


@command("reject")
def reject(argument: str) -> None:
    """Reject a mission; a reason may follow its id"""
    _decide("reject", argument)


def _decide(verb: str, argument: str) -> None:
    """Without an argument it only ever asks, because a tap on a command in any message sends it bare."""
    match = BY_ID.fullmatch(argument)
    if match and (match[1] or "").lower() == "task":
        return _decide_task(verb, Task.objects.get(pk=match[2]), match[3] or "")
    found = [Mission.objects.get(pk=match[2])] if match else _matching(WAITING["proposals"], "title", argument)
    if not found:
        raise Refused("No proposed mission has such a title." if argument else "No mission is proposed.")
    if len(found) > 1 or not argument:
        choices = [(f"{verb.title()} {each.pk}: {each.title}", f"/{verb} {each.pk}") for each in found]
        return _ask_which(choices, final=True)
    decide = approve_mission if verb == "approve" else reject_mission
    mission = decide(found[0].pk, note=(match and match[3]) or "", by=OPERATOR)
    say(f"{'Approved' if verb == 'approve' else 'Rejected'} {mission}.")


def _decide_task(verb: str, task: Task, note: str) -> None:
    """Work is approved only from its card, which names the commit and brings the diff."""
    if verb == "reject":
        say(f"Sent {reject_task(task.pk, note=note, by=OPERATOR)} back to its author.")
    elif state_of(task):
        show_card(task)
    else:
        raise Refused(f"Task {task.pk} is {task.get_status_display().lower()}, and does not wait for you.")


@command("revert")
def revert(argument: str) -> None:
    """Undo a landed task or a whole mission; a reason may follow its id"""
    match = BY_ID.fullmatch(argument)
    if match is None or not match[1]:  # A bare number could be either, and the wrong guess changes the branch.
        raise Refused("Say which, as in: /revert task 7 It broke the login. Or: /revert mission 3")
    if match[1].lower() == "task":
        say(f"Queued {revert_task(int(match[2]), note=match[3] or '', by=OPERATOR)}.")
    else:
        say(f"Reverting {revert_mission(int(match[2]), note=match[3] or '', by=OPERATOR)}, newest step first.")


@command("why")
def why(reference: str) -> None:
    """The story of a task, mission, run or commit"""
    try:
        story = find_story(reference)
    except Invalid:
        tasks = Task.objects.all() if reference else Task.objects.exclude(why_waiting="")
        found = [*_matching(tasks, "title", reference), *(_matching(Mission.objects.all(), "title", reference))]
        if not found:
            raise
        if len(found) > 1:
            return _ask_which([(str(row), f"/why {row.subject}") for row in found[:CHOICES]])
        story = find_story(found[0].subject)
    say(reports.word_story(story), task_id=story.id if story.subject == "task" else None)


@command("costs")
def costs(_: str) -> None:
    """What today and this month have cost"""
    say(reports.word_costs())


@command("recap")
def recap(span: str) -> None:
    """What has landed and failed, optionally in the last 12h or 3d"""
    say(reports.word_recap(timezone.now() - _read_span(span) if span else last_looked()))


def _brief(kind: Briefing.Kind) -> None:
    briefing = write_briefing(kind)
    say(briefing.text, rewrite=briefing.rewrite)


@command("morning")
def morning(_: str) -> None:
    """The morning briefing, now"""
    _brief(Briefing.Kind.MORNING)


@command("evening")
def evening(_: str) -> None:
    """The evening briefing, now"""
    _brief(Briefing.Kind.EVENING)


@command("weekly")
def weekly(_: str) -> None:
    """The weekly briefing, now"""
    _brief(Briefing.Kind.WEEKLY)


@command("digest")
def digest(_: str) -> None:
    """Send the pending digest now"""
    if not flush_digest(asked=True):
        say("Nothing new since the last digest.")


@command("activity")
def activity(_: str) -> None:
    """The latest events"""
    with timezone.override(Locale.current().zone):
        say(word("ceo/telegram/activity.txt", events=list(Event.objects.order_by("-pk")[: reports.ROWS])[::-1]))


@command("conversations")
def conversations(_: str) -> None:
    """The latest conversations"""
    busy = Exists(Turn.objects.filter(conversation=OuterRef("pk"), status=Turn.Status.RUNNING))
    latest = Conversation.objects.annotate(busy=busy).order_by("-active_at")[: reports.ROWS]
    say(word("ceo/telegram/conversations.txt", conversations=latest))


@command("remember")
def remember(text: str) -> None:
    """Give the CEO something to keep in mind"""
    if not text:
        raise Refused("Say what to remember, as in: /remember We never release on a Friday.")
    fields = parse(MemoryFields, {"kind": Memory.Kind.PREFERENCE, "text": text, "agent": ensure_ceo().pk})
    add_memory(fields, by=OPERATOR)
    say("I will remember that.")


@command("memories")
def memories(words: str) -> None:
    """What the CEO remembers, optionally about some words"""
    notes = MEMORIES.filter(Q(agent=ensure_ceo()) | Q(agent_name=""), *(Q(body__icontains=w) for w in words.split()))
    say(word("ceo/telegram/memories.txt", memories=notes.order_by("-created_at")[: reports.ROWS]))


@command("mute")
def mute(span: str) -> None:
    """Hold notifications, optionally for 30m, 2h or 1d"""
    until = timezone.now() + _read_span(span) if span else None
    outbox.mute(until)
    end = f"{until.astimezone(Locale.current().zone):%a %d %b, %H:%M}" if until else "you send /unmute"
    say(f"Muted until {end}. Nothing is lost meanwhile.")


@command("unmute")
def unmute(_: str) -> None:
    """Send what was held, and notify again"""
    outbox.unmute()
    say("Notifications are on.")


@command("stop")
def stop(_: str) -> None:
    """Stop all agents, keeping their work"""
    stop_all(by=OPERATOR)
    say("Stopped all agents. Their work is kept until /resume.")


@command("resume")
def resume(_: str) -> None:
    """Let the agents work again"""
    resume_all(by=OPERATOR)
    say("Resumed all agents.")


@command("help")
def show_help(_: str) -> None:
    """This list"""
    list_commands(greeting=False)


def list_commands(*, greeting: bool) -> None:
    say(word("ceo/telegram/help.txt", commands=COMMANDS, ceo=ensure_ceo(), greeting=greeting))
