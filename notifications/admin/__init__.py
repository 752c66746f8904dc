from notifications.admin import events

__all__ = ["events"]
