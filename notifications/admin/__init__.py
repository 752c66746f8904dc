from notifications.admin import events, notices

__all__ = ["events", "notices"]
