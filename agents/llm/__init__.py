"""Streaming calls to language models, and what they cost."""

from agents.llm.calls import list_models, stream
from agents.llm.catalog import Rates, rates_for, resolve_model
from agents.llm.turns import request_bytes
from agents.llm.types import (
    Endpoint,
    Interrupted,
    ModelError,
    Reply,
    Request,
    ToolCall,
    ToolOutput,
    ToolSpec,
    Turn,
    Usage,
    UserText,
)

__all__ = [
    "Endpoint",
    "Interrupted",
    "ModelError",
    "Rates",
    "Reply",
    "Request",
    "ToolCall",
    "ToolOutput",
    "ToolSpec",
    "Turn",
    "Usage",
    "UserText",
    "list_models",
    "rates_for",
    "request_bytes",
    "resolve_model",
    "stream",
]
