"""Any shell command as an agent: the prompt is its input, its output is the transcript."""

import re
from dataclasses import replace
from functools import partial

from django.conf import settings

from agents.access.tokens import token_of
from agents.llm import Interrupted, Reply
from agents.runs.lifecycle import Ending, Outcome
from agents.runs.rate_limits import pause_account
from agents.runs.transcript import Kind
from agents.runtimes.assignment import Context
from agents.sandbox import Result
from missioncontrol import limits
from missioncontrol.database import release_connection

CANNOT_EXECUTE = (126, 127)
# How agent programs report a spent quota on their last line, some of them with exit status 0.
QUOTA_ERROR = re.compile(
    r"^\W*(\w+ )?error\b.*(rate.?limit|quota|usage limit|\b429\b)"
    r"|^\W*(you['’]ve|you have) (hit|reached|exceeded) your .*(limit|quota)"  # noqa: RUF001
    r"|^\W*([\w-]+ ){0,3}(usage limit|rate limit|quota|weekly limit) (reached|exceeded)",
    re.IGNORECASE,
)


def work(context: Context) -> Outcome:
    run, sandbox = context.run, context.assignment.sandbox
    if sandbox is None:
        return Outcome(Ending.CONFIGURATION, f"{run.agent} is a command, and needs a project's worktree to run in.")
    env = {"MISSIONCONTROL_URL": settings.HOME.url(), "MISSIONCONTROL_TOKEN": token_of(run), **context.assignment.env}
    turns = [f"You said:\n{turn.text}" if isinstance(turn, Reply) else turn.text for turn in context.turns]
    context.store_packet(context.turns)
    release_connection()
    result = replace(sandbox, env={**sandbox.env, **env}, network=True).run(
        run.agent.command,
        stdin="\n\n".join([context.system, *turns]) + "\n",
        timeout=context.limits.max_run_minutes * 60,
        idle_timeout=context.limits.max_idle_minutes * 60,
        stop=context.hold.stop,
        on_output=partial(context.transcript.stream, Kind.OUTPUT),
        limit=limits.DESCRIPTION,
    )
    return _judge(context, result)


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
