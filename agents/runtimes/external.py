"""Carrying out a run with an agent program, in as many of its turns as that takes."""

from collections.abc import Sequence
from dataclasses import replace

from agents.gateway.halts import read_halt
from agents.llm import Interrupted, Reply, UserText
from agents.models import Run
from agents.money.gate import CapReached
from agents.runs.lifecycle import Ending, Outcome
from agents.runs.transcript import Kind
from agents.runtimes.assignment import Context
from agents.runtimes.complaints import QUOTA_ERROR, Failed, judge_failure
from agents.runtimes.folders import SessionFolder
from agents.runtimes.program import Program, has_concluded
from missioncontrol.wording import word

CONTINUING = (Run.Kind.EXECUTION, Run.Kind.CHAT)
# After these, the context itself may be what is wrong.
SPOILING = (Ending.ERROR, Ending.STUCK)


def work(kind: type[Program], context: Context) -> Outcome:
    run = context.run
    if run.provider is None:
        Run.objects.filter(pk=run.pk).update(unpriced=True)
        if kind.executable and not run.agent.credential:
            advice = "Give it a provider, or a credential for a subscription."
            return Outcome(Ending.CONFIGURATION, f"{run.agent} has no account for {kind.name} to use. {advice}")
    elif not run.model:
        return Outcome(Ending.CONFIGURATION, f"{run.agent} needs the name of a model.")
    continues = run.kind in CONTINUING
    if not continues:
        SessionFolder(run).remove()
    try:
        outcome = _converse(kind, context)
    except Interrupted:
        outcome = read_halt(run) or Outcome.of_stop(context.hold)
    except CapReached as cap:
        outcome = Outcome.of_cap(cap)
    outgrown = outcome.ending == Ending.CAP and run.kind == Run.Kind.CHAT
    if outcome.ending in SPOILING or outgrown or not continues:
        SessionFolder(run).remove()
    return outcome


def _converse(kind: type[Program], context: Context) -> Outcome:
    run, turns, tool = context.run, list(context.turns), context.assignment.conclude_with
    reminders = [word("agents/program_reminder.txt", tool=tool)] if tool else []
    while (outcome := _take_turn(kind, context, turns)).ending == Ending.FINISHED:
        if request := context.redact(context.inbox.drain()):
            # A program cannot be told anything in the middle of its turn, so what it handed in is reopened.
            context.transcript.add(Kind.GUIDANCE, request)
            with context.hold.fenced():
                Run.objects.filter(pk=run.pk).update(conclusion={})
        elif reminders and not has_concluded(run):
            request = reminders.pop()
        else:
            break
        turns += [Reply(outcome.text), UserText(request)]
    return outcome


def _take_turn(kind: type[Program], context: Context, turns: Sequence[UserText | Reply]) -> Outcome:
    run, folder = context.run, SessionFolder(context.run)
    sandbox = context.assignment.sandbox or folder.empty_sandbox()
    program = kind(context, sandbox, folder, turns)
    try:
        program.take_turn()
        if run.provider is None and "\n" not in program.text.strip() and QUOTA_ERROR.search(program.text):
            raise Failed(program.text, Ending.RATE_LIMIT)
    except CapReached:
        if not has_concluded(run):
            raise
    except Failed as failure:
        # The gateway answers nothing more once a run has concluded, which its program takes for a failure.
        if not has_concluded(run):
            outcome = read_halt(run) or judge_failure(run, failure, context.redact(str(failure)))
            if not (outcome.ending == Ending.ERROR and program.resumed and not program.begun):
                return replace(outcome, text=program.text)
            context.transcript.add(Kind.NOTE, f"{kind.name} cannot resume its context, so it starts afresh.")
            folder.remove()
            return _take_turn(kind, context, turns)
    return Outcome(Ending.FINISHED, text=program.text.strip())
