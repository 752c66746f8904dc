"""Carrying out a run, by whichever runtime its agent uses."""

import logging
import time
from dataclasses import replace
from functools import partial

from django.db import DatabaseError

from agents.gateway.halts import read_halt
from agents.llm import Interrupted, UserText
from agents.models import Agent, Run
from agents.money.budgets import ExecutionLimits
from agents.money.gate import CapReached
from agents.redaction import Redactor
from agents.runs.guidance import Inbox
from agents.runs.leases import Hold, LeaseLost
from agents.runs.lifecycle import Ending, Outcome
from agents.runs.prompt import build_bare_prompt, build_system_prompt
from agents.runs.transcript import Transcript
from agents.runtimes import builtin, command, external
from agents.runtimes.acp import AcpAgent
from agents.runtimes.assignment import Assignment, Context, Runtime
from agents.runtimes.claude_code import ClaudeCode
from agents.runtimes.codex import Codex
from agents.sandbox import SandboxUnavailable

__all__ = ["Assignment", "carry_out"]

RUNTIMES: dict[str, Runtime] = {
    Agent.Runtime.BUILTIN: builtin.work,
    Agent.Runtime.COMMAND: command.work,
    Agent.Runtime.CLAUDE_CODE: partial(external.work, ClaudeCode),
    Agent.Runtime.CODEX: partial(external.work, Codex),
    Agent.Runtime.ACP: partial(external.work, AcpAgent),
}

logger = logging.getLogger(__name__)


def carry_out(run: Run, hold: Hold, assignment: Assignment) -> Outcome:
    """Run an agent until it ends. The caller has begun the run, and finishes it with the outcome."""
    context = _prepare(run, hold, assignment)
    hold.deadline = time.monotonic() + context.limits.max_run_minutes * 60
    outcome = _work(context)
    hold.deadline = None
    context.transcript.save()
    conclusion = Run.objects.values_list("conclusion", flat=True).get(pk=run.pk)
    return replace(
        outcome, error=context.redact(outcome.error), text=context.redact(outcome.text), conclusion=conclusion
    )


def _prepare(run: Run, hold: Hold, assignment: Assignment) -> Context:
    redact, inbox = Redactor.of_instance(), Inbox(run.subject)
    files = assignment.instructions_from or assignment.files
    if run.kind == Run.Kind.VOICE:
        system = build_bare_prompt(run.agent, assignment.duties)
    else:
        system = build_system_prompt(
            run.agent, run.project, duties=assignment.duties, files=files, topic=assignment.topic
        )
    *earlier, request = assignment.turns
    if guidance := inbox.drain():
        request = UserText(f"{request.text}\n\n{guidance}")
    turns = [replace(turn, text=redact(turn.text)) for turn in (*earlier, request)]
    limits = ExecutionLimits.current()
    return Context(run, hold, assignment, redact(system), turns, limits, Transcript(run, redact), inbox, redact)


def _work(context: Context) -> Outcome:
    try:
        return RUNTIMES[context.run.agent.runtime](context)
    except Interrupted:
        return read_halt(context.run) or Outcome.of_stop(context.hold)
    except CapReached as cap:
        return Outcome.of_cap(cap)
    except SandboxUnavailable as error:
        return Outcome(Ending.CONFIGURATION, str(error))
    except (LeaseLost, DatabaseError):
        raise
    except Exception as error:
        logger.exception("Run %s failed unexpectedly", context.run.pk)
        return Outcome(Ending.ERROR, f"Mission Control itself failed ({error!r}). Its log has the details.")
