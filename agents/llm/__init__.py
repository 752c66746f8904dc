"""Streaming calls to language models, and what they cost."""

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
    "Reply",
    "Request",
    "ToolCall",
    "ToolOutput",
    "ToolSpec",
    "Turn",
    "Usage",
    "UserText",
]
