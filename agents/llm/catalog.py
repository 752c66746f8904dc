"""Models by name: their aliases, limits and prices."""

import re
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from agents.llm.types import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

ALIASES = {
    "anthropic": {"opus": "claude-opus-5-6", "sonnet": "claude-sonnet-5-6", "haiku": "claude-haiku-5-5"},
    "openai": {"opus": "gpt-6.3-astra", "sonnet": "gpt-6.2-sol", "haiku": "gpt-6-luna"},
}
DEFAULT_ALIAS = "sonnet"
# Assumed for a model that the price list lacks.
CONTEXT_WINDOWS = {"anthropic": 200_000, "openai": 128_000, "openai_compatible": 32_768, "ollama": 32_768}
# The price list has no output limits. The first match counts.
OUTPUT_LIMITS = {r"claude-[23]|gpt-3|gpt-4(-|$)": 4096, r"-chat|gpt-4": 16_000, r"claude-|gpt-[5-9]|^o\d": 32_000}
DEFAULT_OUTPUT_LIMIT = 8192
MILLION = 1_000_000

# Dollars per million tokens, by the prompt size above which each applies.
Tiers = tuple[tuple[int, Decimal], ...]
FREE: Tiers = ((0, Decimal(0)),)


@dataclass(frozen=True)
class Rates:
    priced: bool
    context_window: int
    max_output: int
    input: Tiers = FREE
    cache_read: Tiers = FREE
    cache_write: Tiers = FREE
    output: Tiers = FREE

    def cost(self, usage: Usage) -> Decimal:
        """A long prompt moves all of a call's tokens to the dearer tier."""
        total = Decimal(0)
        prices = (self.input, self.cache_read, self.cache_write, self.output)
        for count, tiers in zip(astuple(usage), prices, strict=True):
            total += count * next((price for start, price in reversed(tiers) if usage.prompt > start), tiers[0][1])
        return total / MILLION

    def up_to(self, prompt_tokens: int) -> "Rates":
        """Without the tiers that a prompt of at most this size cannot reach."""

        def reachable(tiers: Tiers) -> Tiers:
            return tuple((start, price) for start, price in tiers if start < max(prompt_tokens, 1))

        return replace(
            self,
            input=reachable(self.input),
            cache_read=reachable(self.cache_read),
            cache_write=reachable(self.cache_write),
            output=reachable(self.output),
        )

    @property
    def worst_input(self) -> Decimal:
        """Dollars for one prompt token at the dearest rate that can apply."""
        return max(price for _, price in self.input + self.cache_read + self.cache_write) / MILLION

    @property
    def worst_output(self) -> Decimal:
        return max(price for _, price in self.output) / MILLION


def resolve_model(kind: str, name: str) -> str:
    """Turn an alias, or no name at all, into the provider's id. Only Anthropic and OpenAI have a default."""
    name = name.strip()
    return ALIASES.get(kind, {}).get(name.lower() or DEFAULT_ALIAS, name)


def rates_for(kind: str, model: str, overrides: Mapping[str, Mapping[str, Any]]) -> Rates:
    """The operator's prices win over the list. Cached tokens without a price of their own cost as much as input."""
    model = resolve_model(kind, model)
    own = overrides.get(model) or next((v for k, v in overrides.items() if resolve_model(kind, k) == model), {})
    listed = _look_up(kind, model)
    prices = _own_prices(own) or (_listed_prices(listed) if listed else {})
    window = int(own.get("context_window") or (listed and listed.context_window) or CONTEXT_WINDOWS[kind])
    limit = next((limit for name, limit in OUTPUT_LIMITS.items() if re.search(name, model)), DEFAULT_OUTPUT_LIMIT)
    if prices:
        prices = {"cache_read": prices["input"], "cache_write": prices["input"]} | prices
    return Rates(bool(prices) or kind == "ollama", window, min(limit, window // 4), **prices)


def _own_prices(own: Mapping[str, Any]) -> dict[str, Tiers]:
    names = [name for name in ("input", "cache_read", "cache_write", "output") if own.get(name) is not None]
    return {name: ((0, Decimal(str(own[name]))),) for name in names} if {"input", "output"} <= {*names} else {}


def _listed_prices(model: "ModelInfo") -> dict[str, Tiers]:
    listed = model.get_prices(datetime.now(UTC))
    prices: dict[str, Tiers] = {}
    for name in ("input", "cache_read", "cache_write", "output"):
        price = getattr(listed, f"{name}_mtok")
        if isinstance(price, Decimal):
            prices[name] = ((0, price),)
        elif price is not None:
            prices[name] = ((0, price.base), *((tier.start, tier.price) for tier in price.tiers))
    return prices if {"input", "output"} <= prices.keys() else {}


@lru_cache(maxsize=256)
def _look_up(kind: str, model: str) -> "ModelInfo | None":
    """A compatible server that offers a vendor's model is taken to charge that vendor's price."""
    if kind == "ollama":
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, kind if kind in ALIASES else None, None)[1]
    except LookupError:
        return None
