from agents.admin import access, memory, money, policies, runs, team

__all__ = ["access", "memory", "money", "policies", "runs", "team"]
