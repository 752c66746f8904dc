"""Conversations and their routing in the Django admin."""

from chat.admin import conversations, deliveries

__all__ = ["conversations", "deliveries"]
