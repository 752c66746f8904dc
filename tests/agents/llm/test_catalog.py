from decimal import Decimal

import genai_prices
import pytest

from agents.llm import Usage, rates_for, resolve_model
from agents.llm.catalog import ALIASES

CURRENT = [*((kind, model) for kind in ALIASES for model in ALIASES[kind].values()), ("openai", "gpt-6.1-terra")]


def test_aliases_and_empty_names_resolve_only_where_the_kind_has_them():
    assert resolve_model("anthropic", " Opus ") == "claude-opus-5-6"
    assert resolve_model("anthropic", "") == "claude-sonnet-5-6"
    assert resolve_model("openai", "haiku") == "gpt-6-luna"
    assert resolve_model("openai", "My-Model") == "My-Model"
    assert [resolve_model("ollama", name) for name in ("", "sonnet")] == ["", "sonnet"]


@pytest.mark.parametrize(("kind", "model"), CURRENT)
@pytest.mark.parametrize("usage", [Usage(900, 50_000, 3000, 700), Usage(100_000), Usage(9, 200_000, 90_000, 700)])
def test_current_models_cost_what_the_price_library_says_and_never_more_than_the_worst_case(kind, model, usage):
    rates = rates_for(kind, model, {})
    theirs = genai_prices.Usage(
        input_tokens=usage.prompt,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )

    assert rates.priced and rates.context_window >= 1_000_000
    assert rates.cost(usage) == genai_prices.calc_price(theirs, model, provider_id=kind).total_price
    assert 0 < rates.cost(usage) <= usage.prompt * rates.worst_input + usage.output * rates.worst_output


def test_the_worst_input_rate_is_a_cache_write_in_the_dearest_tier():
    rates = rates_for("anthropic", "haiku", {})

    assert rates.worst_input * 500_000 == rates.cost(Usage(cache_write=500_000))


@pytest.mark.parametrize(
    ("kind", "model", "priced"),
    [("anthropic", "mystery", False), ("openai_compatible", "mystery", False), ("ollama", "gpt-6-luna", True)],
)
def test_unknown_models_are_unpriced_and_ollama_is_free(kind, model, priced):
    rates = rates_for(kind, model, {})

    assert (rates.priced, rates.cost(Usage(9, 9, 9, 9)), rates.worst_input, rates.worst_output) == (priced, 0, 0, 0)
    assert 0 < rates.max_output < rates.context_window


def test_a_proxy_for_a_vendors_model_is_priced_as_the_vendor():
    assert rates_for("openai_compatible", "claude-opus-5-6", {}) == rates_for("anthropic", "opus", {})


def test_the_operators_prices_win_and_stay_exact():
    rates = rates_for("anthropic", "claude-sonnet-5-6", {"sonnet": {"input": 0.1, "output": "0.2", "cache_read": 0}})

    assert rates.cost(Usage(1_000_000, 1_000_000, 1_000_000, 1_000_000)) == Decimal("0.4")


def test_a_context_window_alone_keeps_the_listed_price():
    rates = rates_for("openai", "gpt-6-luna", {"gpt-6-luna": {"context_window": 8000}})

    assert (rates.context_window, rates.max_output) == (8000, 2000)
    assert rates.output == rates_for("openai", "gpt-6-luna", {}).output
