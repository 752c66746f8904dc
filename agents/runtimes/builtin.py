"""The built-in agent: ask the model, carry out its tool calls, and repeat."""

from dataclasses import replace

from agents.access.operations import tools_for
from agents.llm import Interrupted, ModelError, Reply, ToolOutput, UserText
from agents.models import Run
from agents.runs.lifecycle import Ending, Outcome
from agents.runs.rate_limits import pause_account
from agents.runs.transcript import Kind
from agents.runtimes.assignment import Context
from agents.runtimes.dialogue import Dialogue
from agents.runtimes.progress import Progress
from agents.tools import Tool, Toolbox, WorktreeFiles, reading_tools, shell_tool, writing_tools
from missioncontrol.database import release_connection
from missioncontrol.wording import word

CUT_OFF = "\n\n[Cut off at the output limit.]"


def work(context: Context) -> Outcome:
    try:
        return _loop(context)
    except ModelError as error:
        if error.failure == "rate_limit":
            pause_account(context.run, context.redact(str(error)), seconds=error.retry_after)
            return Outcome(Ending.RATE_LIMIT, str(error))
        # One request that is too long is no reason to pause the agent, as a fault of configuration does.
        this_run_only = error.failure in ("transient", "context_full")
        return Outcome(Ending.ERROR if this_run_only else Ending.CONFIGURATION, str(error))


def _loop(context: Context) -> Outcome:
    conclude_with = context.assignment.conclude_with
    tools, progress = Toolbox(_tools(context)), Progress()
    dialogue = Dialogue(context, tools.specs)
    while True:
        reply = dialogue.next_reply()
        if reply.stop == "refusal":
            return Outcome(Ending.ERROR, "The model refused to go on.", reply.text)
        if reply.tool_calls:
            progress.note(reply.tool_calls, _use_tools(context, dialogue, tools, reply))
        elif conclude_with or reply.stop == "pause" or (reply.stop == "length" and context.run.kind == Run.Kind.THINK):
            progress.note_idle_reply()
            dialogue.add(UserText(word("agents/correction.txt", cut_off=reply.stop == "length", tool=conclude_with)))
        elif reply.stop == "length" and context.run.kind == Run.Kind.CHAT:
            context.transcript.stream(Kind.TEXT, CUT_OFF)
            return Outcome(Ending.FINISHED, text=reply.text + CUT_OFF)
        else:
            return Outcome(Ending.FINISHED, text=reply.text)
        if tools.ended:
            return Outcome(Ending.FINISHED, text=reply.text)
        if halt := progress.reason_to_halt():
            return replace(halt, text=reply.text)
        if guidance := context.redact(context.inbox.drain()):
            context.transcript.add(Kind.GUIDANCE, guidance)
            dialogue.guide(guidance)


def _tools(context: Context) -> list[Tool]:
    files, sandbox = context.assignment.files, context.assignment.sandbox
    tools = reading_tools(files) if files else []
    if sandbox and not sandbox.read_only:
        tools += [*writing_tools(WorktreeFiles(sandbox.worktree)), shell_tool(sandbox, context.hold.stop)]
    return [*tools, *context.assignment.tools, *tools_for(context.run)]


def _use_tools(context: Context, dialogue: Dialogue, tools: Toolbox, reply: Reply) -> list[ToolOutput]:
    for call in reply.tool_calls:
        context.transcript.add(Kind.TOOL_CALL, call.arguments, tool=call.name)
    release_connection()
    outputs = []
    for call, output in zip(reply.tool_calls, tools.execute_all(reply.tool_calls), strict=True):
        outputs.append(replace(output, text=context.redact(output.text)))
        context.transcript.add(Kind.TOOL_RESULT, output.text, tool=call.name, failed=output.failed)
        dialogue.add(outputs[-1])
        release_connection()
        if context.hold.stop.is_set():
            raise Interrupted
    return outputs
