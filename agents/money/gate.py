"""Every model call passes here: its worst case is reserved before it is made, and settled afterwards."""

from decimal import ROUND_UP, Decimal

from django.db import transaction

from agents.llm import Interrupted, Rates, Usage
from agents.models import Budget, Charge, Run
from agents.money.budgets import turn_period
from agents.runs.leases import Hold
from missioncontrol.database import release_connection, run_sql
from notifications.events import record_event
from notifications.kinds import Kind

USEFUL_OUTPUT = 256  # With room for fewer tokens than this, the cap is reached.
AMPLE_OUTPUT = 4096  # Rather than squeeze in below this, wait for other calls to settle.
LEDGER_PRECISION = Decimal("1e-10")

LOCK_BUDGETS = "SELECT * FROM agents_budget WHERE id = ANY(%s) ORDER BY id FOR NO KEY UPDATE"
BOOK = """
    UPDATE agents_budget
    SET usd_reserved = usd_reserved + %s, tokens_reserved = tokens_reserved + %s,
        usd_spent = usd_spent + %s, tokens_spent = tokens_spent + %s
    WHERE id = ANY(%s)"""
CLOSE_CHARGE = """
    WITH closed AS (
        UPDATE agents_charge SET state = %s, usd = %s, tokens = %s WHERE id = %s AND state = 'reserved'
        RETURNING run_id, usd
    )
    UPDATE agents_run
    SET cost_usd = cost_usd + closed.usd, input_tokens = input_tokens + %s, cache_read_tokens = cache_read_tokens + %s,
        cache_write_tokens = cache_write_tokens + %s, output_tokens = output_tokens + %s
    FROM closed WHERE id = closed.run_id RETURNING id"""


class CapReached(Exception):
    def __init__(self, budget: Budget) -> None:
        super().__init__(budget.refusal)
        self.budget = budget


def reserve(run: Run, hold: Hold, rates: Rates, *, prompt_tokens: int, max_output: int) -> Charge:
    """Reserve a call against all of the run's budgets. The charge's `max_output` is the limit to send."""
    while not (charge := reserve_now(run, hold, rates, prompt_tokens=prompt_tokens, max_output=max_output)):
        release_connection()
        if hold.stop.wait(0.2):
            raise Interrupted
    return charge


def reserve_now(run: Run, hold: Hold, rates: Rates, *, prompt_tokens: int, max_output: int) -> Charge | None:
    """As `reserve`, but None instead of waiting for other calls to settle."""
    with hold.fenced():
        answer = _try_to_reserve(run, rates.up_to(prompt_tokens), prompt_tokens, max_output)
    if isinstance(answer, Budget):
        raise CapReached(answer)
    return answer


def record_unpriced(run: Run, hold: Hold, usage: Usage) -> None:
    """Count tokens that a program has already used on an account of its own. Raises CapReached if none are left."""
    with hold.fenced():
        settle(Charge.objects.create(run=run, usd=0, tokens=0, max_output=0), usage, Rates(False, 0, 0))
        budgets = _lock_budgets(run)
        spent = (each for each in budgets if each.token_limit is not None and each.token_limit <= each.tokens_spent)
        full = next(spent, None)
        if full:
            _exhaust(full, Budget.Unit.TOKENS, run)
    if full:
        raise CapReached(full)


def _try_to_reserve(run: Run, rates: Rates, prompt_tokens: int, max_output: int) -> Charge | Budget | None:
    """A charge; or the budget that cannot pay; or None while others' reservations are in the way."""
    alone = now = max_output
    for budget in _lock_budgets(run):
        for unit, room, reserved, prompt, per_token in (
            (
                "usd",
                _left(budget.usd_limit, budget.usd_spent),
                budget.usd_reserved,
                rates.worst_input,
                rates.worst_output,
            ),
            ("tokens", _left(budget.token_limit, budget.tokens_spent), budget.tokens_reserved, 1, 1),
        ):
            if room is None or not (prompt or per_token):
                continue
            room -= prompt * prompt_tokens
            alone = min(alone, _tokens_within(room, per_token, max_output))
            now = min(now, _tokens_within(room - reserved, per_token, max_output))
            if alone < min(USEFUL_OUTPUT, max_output):
                return _exhaust(budget, unit, run)
    if now < min(alone, AMPLE_OUTPUT):
        return None
    usd = (rates.worst_input * prompt_tokens + rates.worst_output * now).quantize(LEDGER_PRECISION, ROUND_UP)
    charge = Charge.objects.create(run=run, usd=usd, tokens=prompt_tokens + now, max_output=now)
    run_sql(BOOK, charge.usd, charge.tokens, 0, 0, run.budget_ids)
    return charge


def _left(limit: Decimal | int | None, spent: Decimal | int) -> Decimal | None:
    return None if limit is None else Decimal(limit - spent)


def _tokens_within(room: Decimal, per_token: Decimal | int, wanted: int) -> int:
    if room < 0:
        return 0
    return int(room / per_token) if per_token else wanted


def _exhaust(budget: Budget, unit: str, run: Run) -> Budget:
    budget.exhausted = unit
    budget.save(update_fields=["exhausted"])
    if budget.key not in Run.Kind.values:  # A run's own cap is reported by whoever started the run.
        once = f"cap:{budget.pk}:{budget.resets_at}:{budget.usd_limit}:{budget.token_limit}"
        record_event(Kind.SPEND_CAP_REACHED, budget.refusal, about=run, once=once, budget=budget.pk, key=budget.key)
    return budget


def close(charge: Charge, usage: Usage | None, rates: Rates, *, rejected: bool = False) -> None:
    """End a call's reservation, with whatever is known of its cost."""
    if usage:
        settle(charge, usage, rates)
    elif rejected:
        release(charge)
    else:
        assume_spent(charge)


def settle(charge: Charge, usage: Usage, rates: Rates) -> None:
    """Replace a reservation with what the provider reported."""
    usd = rates.cost(usage).quantize(LEDGER_PRECISION, ROUND_UP)
    _close(charge, Charge.State.SETTLED, usd, usage.input + usage.cache_write + usage.output, usage)


def release(charge: Charge) -> None:
    """The provider turned the call away, so it cost nothing."""
    _close(charge, Charge.State.RELEASED, Decimal(0), 0, Usage())


def assume_spent(charge: Charge) -> None:
    """No usage will arrive, so the worst case stands."""
    _close(charge, Charge.State.ASSUMED, charge.usd, charge.tokens, Usage())


@transaction.atomic(savepoint=False)
def _close(charge: Charge, state: str, usd: Decimal, tokens: int, usage: Usage) -> None:
    # The run first, then its charges, then budgets: the same order as when a crashed run's charges are closed.
    run_sql("SELECT FROM agents_run WHERE id = %s FOR NO KEY UPDATE", charge.run_id)
    counts = (usage.input, usage.cache_read, usage.cache_write, usage.output)
    if run_sql(CLOSE_CHARGE, state, usd, tokens, charge.pk, *counts):
        _lock_budgets(charge.run)
        run_sql(BOOK, -charge.usd, -charge.tokens, usd, tokens, charge.run.budget_ids)


def _lock_budgets(run: Run) -> list[Budget]:
    budgets = list(Budget.objects.raw(LOCK_BUDGETS, [run.budget_ids]))
    for budget in budgets:
        turn_period(budget)
    return budgets
