from ceo.admin import briefings, telegram

__all__ = ["briefings", "telegram"]
