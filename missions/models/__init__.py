from missions.models.missions import Mission
from missions.models.tasks import Attempt, Check, DryRun, Merge, Review, Task

__all__ = ["Attempt", "Check", "DryRun", "Merge", "Mission", "Review", "Task"]
