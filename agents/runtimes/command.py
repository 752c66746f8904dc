"""Any shell command as an agent: the prompt is its input, its output is the transcript."""

from dataclasses import replace
from functools import partial

from agents.gateway.halts import read_halt
from agents.llm import Interrupted
from agents.models import Run
from agents.runs.lifecycle import Ending, Outcome
from agents.runs.rate_limits import pause_account
from agents.runs.transcript import Kind
from agents.runtimes.assignment import Context, word_request
from agents.runtimes.complaints import CANNOT_EXECUTE, QUOTA_ERROR
from agents.runtimes.environment import connected
from agents.runtimes.folders import SessionFolder
from agents.sandbox import Result, Sandbox
from missioncontrol import limits
from missioncontrol.database import release_connection


def work(context: Context) -> Outcome:
    run, sandbox = context.run, context.assignment.sandbox
    if sandbox is None and run.kind != Run.Kind.CHAT:
        return Outcome(Ending.CONFIGURATION, f"{run.agent} is a command, and needs a project's worktree to run in.")
    context.store_packet(context.turns)
    release_connection()
    result = connected(_choose_sandbox(run, sandbox), context).run(
        run.agent.command,
        stdin=word_request(context.system, context.turns) + "\n",
        timeout=context.limits.max_run_minutes * 60,
        idle_timeout=context.limits.max_idle_minutes * 60,
        stop=context.hold.stop,
        on_output=partial(context.transcript.stream, Kind.OUTPUT),
        limit=limits.DESCRIPTION,
    )
    return read_halt(run) or _judge(context, result)


def _choose_sandbox(run: Run, given: Sandbox | None) -> Sandbox:
    if given is None:
        return SessionFolder(run).empty_sandbox()
    # Authors can write the slot's home, and a reviewer's program would load the settings that they left there.
    return replace(given, home=SessionFolder(run).home) if given.read_only else given


def _judge(context: Context, result: Result) -> Outcome:
    output = result.output.strip()
    last_line = output.rpartition("\n")[2][-500:]
    if result.ending == "stopped":
        raise Interrupted
    if result.ending == "timeout":
        return Outcome(Ending.ERROR, "The command ran out of time (max_run_minutes).", output)
    if result.ending == "idle":
        return Outcome(Ending.ERROR, "The command was silent for too long (max_idle_minutes).", output)
    if QUOTA_ERROR.search(last_line):
        pause_account(context.run, context.redact(last_line), seconds=None)
        return Outcome(Ending.RATE_LIMIT, last_line, output)
    if result.ok:
        return Outcome(Ending.FINISHED, text=output)
    if result.exit_code in CANNOT_EXECUTE:
        error = (
            f"The command could not be run: {last_line} The sandbox shows only the worktree, system folders and PATH."
        )
        return Outcome(Ending.CONFIGURATION, error, output)
    return Outcome(Ending.ERROR, f"The command exited with status {result.exit_code}. {last_line}".strip(), output)
