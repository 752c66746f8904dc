from agents.admin import access, money, policies, runs, team

__all__ = ["access", "money", "policies", "runs", "team"]
