"""The gateway's dealings with the database: who calls, what is reserved, and what a failure means for the run."""

import json
import threading
from collections import OrderedDict
from contextlib import suppress
from http import HTTPStatus

from agents.access.tokens import run_for
from agents.gateway.apis import Api
from agents.gateway.bounds import Call, Counted
from agents.gateway.halts import halt_run
from agents.llm import ModelError, Usage, rates_for
from agents.models import Charge, Run
from agents.money import gate
from agents.redaction import Redactor
from agents.runs.leases import Hold, LeaseLost
from agents.runs.lifecycle import Ending, Outcome
from agents.runs.rate_limits import pause_account

REMEMBERED_PROMPTS = 4  # A program's helpers have conversations of their own.
REMEMBERED_SUBJECTS = 256

# Only tightens the next reservation, so losing it with the process is safe.
_counted: OrderedDict[tuple[str, int | None], list[Counted]] = OrderedDict()
_counted_lock = threading.Lock()


class Rejected(Exception):
    """An answer from the gateway itself. Nothing was sent to the provider, or nothing came back."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


def identify(token: str) -> Run:
    if (run := run_for(token)) is None:
        raise Rejected("The gateway takes only the token of a live run.", HTTPStatus.UNAUTHORIZED)
    if run.provider is None or not run.model:
        raise Rejected(f"{run.agent} has no provider and model, so it cannot use the gateway.", HTTPStatus.FORBIDDEN)
    if run.halt:
        raise Rejected(run.halt["error"])
    if run.conclusion:
        raise Rejected(f"The run ended when it called {run.conclusion['tool']}.")
    return run


class Meter:
    """One call of one run. Making it checks the request; `charge` is None until the call is reserved."""

    def __init__(self, token: str, api: Api, body: bytes) -> None:
        self.run = identify(token)
        provider = self.run.provider
        assert provider is not None
        if provider.kind not in api.kinds:
            raise Rejected(f"The provider {provider} does not speak /v1/{api.path}.")
        self.endpoint = provider.endpoint
        try:
            self.call = Call(api, json.loads(body), kind=provider.kind, model=self.run.model)
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise Rejected(f"The request cannot be read: {error}") from None
        self._rates = rates_for(provider.kind, self.run.model, provider.prices)
        self._output = min(self.call.wanted_output or self._rates.max_output, self._rates.max_output)
        self._subject = (self.run.subject, provider.pk)
        self.charge: Charge | None = None

    def reserve(self) -> None:
        """Try once. Other calls' reservations may be in the way."""
        self.charge = self._reserve(min(map(self.call.prompt.most_tokens, [None, *_counted.get(self._subject, ())])))
        if not self._rates.priced and not self.run.unpriced:
            Run.objects.filter(pk=self.run.pk).update(unpriced=True)

    def close(self, usage: Usage | None, *, rejected: bool) -> None:
        charge, self.charge = self.charge, None
        if charge is None:
            return
        gate.close(charge, usage, self._rates, rejected=rejected)
        if usage and usage.prompt:
            # Hidden reasoning is sent back too, and its bytes need not show how many tokens it holds.
            _remember(self._subject, Counted(self.call.prompt, usage.prompt + usage.output))
        if usage and charge.max_output <= usage.output < self._output:
            # Some programs give up on a reply that was cut off. If a cap cut it, this halts the run for that reason.
            with suppress(Rejected):
                if spare := self._reserve(charge.tokens - charge.max_output):
                    gate.release(spare)

    def _reserve(self, prompt_tokens: int) -> Charge | None:
        run = self.run
        assert run.lease_id is not None
        hold = Hold(run.subject, id=run.lease_id)
        try:
            return gate.reserve_now(run, hold, self._rates, prompt_tokens=prompt_tokens, max_output=self._output)
        except gate.CapReached as cap:
            halt_run(run, Outcome.of_cap(cap))
            raise Rejected(str(cap)) from None
        except LeaseLost:
            raise Rejected("The run has lost its worker.", HTTPStatus.UNAUTHORIZED) from None

    def halt(self, error: ModelError) -> None:
        """End the run for a failure that trying again will not cure."""
        cause = Redactor.of_instance()(str(error))
        if error.failure == "rate_limit":
            pause_account(self.run, cause, seconds=error.retry_after)
        halt_run(self.run, Outcome(Ending.RATE_LIMIT if error.failure == "rate_limit" else Ending.CONFIGURATION, cause))


def _remember(subject: tuple[str, int | None], counted: Counted) -> None:
    with _counted_lock:
        _counted[subject] = [counted, *_counted.pop(subject, ())][:REMEMBERED_PROMPTS]
        if len(_counted) > REMEMBERED_SUBJECTS:
            _counted.popitem(last=False)
