"""A run's calls to its model: each try is reserved, streamed and settled."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from agents import llm
from agents.llm import Interrupted, ModelError, Reply, Request
from agents.models import Run
from agents.money import gate
from agents.runs.capacity import CONVERSATIONAL
from agents.runs.transcript import Kind
from agents.runtimes.assignment import Context
from missioncontrol.database import release_connection

RETRY_SECONDS = (0.5, 2, 8, 20)
OUTAGE_SECONDS = (45,) * 12  # Giving up sooner would let a short outage use all of a task's attempts.
LONGEST_WAIT_SECONDS = 60  # A longer rate limit ends the run, which frees its place.
MAX_OUTPUT = 16_000


class MeteredModel:
    def __init__(self, context: Context) -> None:
        run = context.run
        if run.provider is None:
            raise ModelError(f"{run.agent} needs a provider and the name of a model.", "configuration")
        if not run.model:
            raise ModelError(
                f"{run.agent} needs the name of a model, as {run.provider} has no default.", "configuration"
            )
        self._context = context
        self._endpoint = run.provider.endpoint
        self.rates = llm.rates_for(run.provider.kind, run.model, run.provider.prices)
        self.max_output = min(self.rates.max_output, MAX_OUTPUT, self.rates.context_window // 4)
        self.start_afresh()
        if not self.rates.priced:
            Run.objects.filter(pk=run.pk).update(unpriced=True)

    def start_afresh(self) -> None:
        """The next request does not extend the last one, so the last one's token count says nothing about it."""
        self._counted_tokens = self._counted_bytes = 0

    def likely_tokens(self, request: Request) -> int:
        return self._counted_tokens + (llm.request_bytes(request) - self._counted_bytes) // 3

    def ask(self, request: Request, *, quietly: bool = False) -> Reply:
        """One reply, trying again a few times after a transient failure or a short rate limit."""
        pauses, long_pauses = iter(RETRY_SECONDS), iter(OUTAGE_SECONDS)
        while True:
            try:
                return self._try(request, quietly)
            except ModelError as error:
                pause = next(pauses, 0) or (next(long_pauses, 0) if self._can_sit_out(error) else 0)
                wait = error.retry_after or pause * random.uniform(1, 1.25)
                if not pause or error.failure not in ("transient", "rate_limit") or wait > LONGEST_WAIT_SECONDS:
                    raise
                self._context.transcript.add(Kind.NOTE, f"{error} Trying again in {wait:.1f} s.")
            release_connection()
            if self._context.hold.stop.wait(wait):
                raise Interrupted

    def _can_sit_out(self, error: ModelError) -> bool:
        """Trying again is free, nobody is waiting for the answer, and no second model could take over."""
        run = self._context.run
        has_second = run.agent.fallback_provider_id or run.agent.fallback_model
        return error.failure == "transient" and error.rejected and run.kind not in CONVERSATIONAL and not has_second

    def _try(self, request: Request, quietly: bool) -> Reply:
        context, size = self._context, llm.request_bytes(request)
        if context.hold.stop.is_set():
            raise Interrupted
        at_most = self._counted_tokens + size - self._counted_bytes
        charge = gate.reserve(
            context.run, context.hold, self.rates, prompt_tokens=at_most, max_output=request.max_output
        )
        release_connection()
        try:
            reply = llm.stream(
                self._endpoint,
                replace(request, max_output=charge.max_output),
                on_text=self._writer(Kind.REASONING if quietly else Kind.TEXT),
                on_reasoning=self._writer(Kind.REASONING),
                stop=context.hold.stop,
            )
        except ModelError as error:
            gate.close(charge, error.usage, self.rates, rejected=error.rejected)
            raise
        gate.close(charge, reply.usage, self.rates)
        if reply.usage and reply.usage.prompt:
            # Hidden reasoning is sent back too, and its bytes need not show how many tokens it holds.
            self._counted_tokens = reply.usage.prompt + (reply.usage.output if reply.reasoning else 0)
            self._counted_bytes = size
        return reply

    def _writer(self, kind: Kind) -> Callable[[str], None]:
        return partial(self._context.transcript.stream, kind)
