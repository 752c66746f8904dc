"""The three model APIs, as far as the gateway must know them. What is not listed here is refused."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Api:
    """`limits` are the spellings of the output limit; `image_tokens` is more than any model charges for an image."""

    path: str
    kinds: tuple[str, ...]
    limits: tuple[str, ...]
    fields: frozenset[str]
    parts: frozenset[str]
    image_tokens: int


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


LOCAL = ("openai_compatible", "ollama")
COMMON = "model stream tools tool_choice metadata temperature top_p "
OPENAI = COMMON + "stream_options parallel_tool_calls user safety_identifier prompt_cache_key top_logprobs "

MESSAGES = Api(
    "messages",
    ("anthropic", *LOCAL),
    ("max_tokens",),
    _names(COMMON + "messages system thinking output_config cache_control stop_sequences top_k context_management"),
    _names("text tool_use tool_result tool_reference tool_addition tool_removal thinking redacted_thinking custom"),
    8_000,
)
RESPONSES = Api(
    "responses",
    ("openai", *LOCAL),
    ("max_output_tokens",),
    _names(OPENAI + "input instructions include text reasoning truncation client_metadata"),
    _names(
        "message agent_message input_text output_text refusal reasoning reasoning_text encrypted_content "
        "additional_tools configuration_update namespace function function_call function_call_output custom "
        "custom_tool_call custom_tool_call_output local_shell local_shell_call local_shell_call_output apply_patch "
        "apply_patch_call apply_patch_call_output tool_search_call tool_search_output"
    ),
    50_000,
)
COMPLETIONS = Api(
    "chat/completions",
    ("openai", *LOCAL),
    ("max_completion_tokens", "max_tokens"),
    _names(
        OPENAI + "messages functions function_call reasoning_effort verbosity frequency_penalty presence_penalty "
        "logit_bias logprobs seed stop response_format top_k min_p"
    ),
    _names("text refusal function custom"),
    50_000,
)
APIS = {api.path: api for api in (MESSAGES, RESPONSES, COMPLETIONS)}
