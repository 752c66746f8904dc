"""Rewording a text in the CEO's voice. The raw text is always there to fall back on."""

import re
import threading
from datetime import timedelta

from django.utils import timezone

from agents.llm import UserText, resolve_model
from agents.models import Agent, Provider, Run
from agents.redaction import Redactor
from agents.runs.capacity import Capacity, ModelChoice, choose_model
from agents.runs.leases import Hold, StopReason, hold_lease
from agents.runs.lifecycle import Ending, Outcome, begin_run, finish_run, queue_run
from agents.runtimes import Assignment, carry_out
from agents.starter import ensure_ceo
from ceo.models import Rewrite
from ceo.preferences import Voice
from ceo.telegram.markup import PIECE, Formatted, measure
from ceo.telegram.messages import SEND, reword
from missioncontrol.queue import enqueue_on_commit
from missioncontrol.wording import word
from notifications import outbox

DIGEST_WORDS = 200
HAVE_ALIASES = (Provider.Kind.ANTHROPIC, Provider.Kind.OPENAI)
# An address; a word with a digit in it, such as 12, $1.50, 07:30 or a commit; or a commit that happens to have none.
FACT = re.compile(r"https?://[^\s)]*[\w/]|\$?\b\w*\d(?:[.,:]\d|\w)*%?|\b[a-f]{7,}\b")
NAMED_ID = re.compile(r"\b(task|mission|run|request|case) #?(\d+)\b", re.IGNORECASE)


def request_rewrite(intent: Rewrite.Intent | str, raw: str) -> Rewrite | None:
    """None if there will be no voice for it, so that nothing waits in vain."""
    if measure(raw) > PIECE or not Voice.current().enabled or not Provider.objects.exists():
        return None
    rewrite = Rewrite.objects.create(intent=intent, raw=Redactor.of_instance()(raw))
    enqueue_on_commit("ceo.jobs.rewrite", rewrite.pk)
    return rewrite


def perform_rewrite(rewrite_id: int) -> None:
    """It is tried once. After a crash or a lost job, the raw text goes out when its time is up."""
    voice, ceo = Voice.current(), ensure_ceo()
    with hold_lease(f"rewrite:{rewrite_id}", pausable=False) as hold:
        with hold.fenced():
            if (rewrite := Rewrite.objects.filter(pk=rewrite_id, run=None, why_raw="").first()) is None:
                return
            seconds = (rewrite.created_at + timedelta(seconds=voice.timeout_seconds) - timezone.now()).total_seconds()
            if obstacle := "No worker took it in time." if seconds <= 0 else _find_obstacle(ceo):
                return _conclude(rewrite, "", obstacle)
            run = rewrite.run = queue_run(
                Run.Kind.VOICE, ceo, hold.name, project=None, allowance_id=ceo.allowance_id, choice=_choose(ceo, voice)
            )
            begin_run(run, hold)
            rewrite.save()
        outcome = _speak(run, hold, rewrite, seconds)
        with hold.fenced():
            finish_run(run, outcome)
            finished = outcome.ending == Ending.FINISHED
            _conclude(rewrite, outcome.text.strip(), find_fault(rewrite, outcome.text) if finished else outcome.error)


def _find_obstacle(ceo: Agent) -> str:
    if ceo.runtime != Agent.Runtime.BUILTIN:
        return f"{ceo} does not use the built-in runtime."
    return Capacity().check_chat(ceo, None).reason


def _choose(ceo: Agent, voice: Voice) -> ModelChoice:
    own = choose_model(ceo)
    if own.provider is None or (own.provider.kind not in HAVE_ALIASES and "model" not in voice.model_fields_set):
        return own
    return ModelChoice(own.provider, resolve_model(own.provider.kind, voice.model))


def _speak(run: Run, hold: Hold, rewrite: Rewrite, seconds: float) -> Outcome:
    duties = word("ceo/voice.txt", intent=rewrite.intent, digest_words=DIGEST_WORDS)
    timer = threading.Timer(seconds, hold.interrupt, [StopReason.DEADLINE])
    timer.start()
    try:
        outcome = carry_out(run, hold, Assignment(duties, [UserText(rewrite.raw)]))
    finally:
        timer.cancel()
    return (
        Outcome(Ending.ERROR, "The rewording ran out of time.") if hold.stop_reason == StopReason.DEADLINE else outcome
    )


def find_fault(rewrite: Rewrite, markdown: str) -> str:
    """Why this cannot stand in for the raw text, if it cannot."""
    text = Formatted.from_markdown(markdown).text
    if not text.strip():
        return "The rewording was empty."
    if measure(text) > PIECE or (rewrite.intent == Rewrite.Intent.DIGEST and len(text.split()) >= DIGEST_WORDS):
        return "The rewording was too long."
    differing = set(FACT.findall(rewrite.raw)) ^ set(FACT.findall(text))
    differing |= {" ".join(named) for named in _named_ids(text) - _named_ids(rewrite.raw)}
    return f"The rewording dropped, added or changed {', '.join(sorted(differing)[:10])}." if differing else ""


def _named_ids(text: str) -> set[tuple[str, str]]:
    return set(NAMED_ID.findall(text.lower()))


def _conclude(rewrite: Rewrite, text: str, why_raw: str) -> None:
    rewrite.text, rewrite.why_raw = "" if why_raw else text, why_raw
    rewrite.save()
    if rewrite.text:
        reword(rewrite.messages.all(), Formatted.from_markdown(text))
    rewrite.messages.update(not_before=None)
    outbox.announce(SEND)
