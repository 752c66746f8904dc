from missions.models.artifacts import Artifact, Content
from missions.models.bundles import BundlePart
from missions.models.initiative import BacklogItem, Routine, Thought
from missions.models.missions import Autonomy, Mission, Step
from missions.models.remotes import Handover, Integration
from missions.models.tasks import Attempt, Check, DryRun, Merge, Review, Task

__all__ = [
    "Artifact",
    "Attempt",
    "Autonomy",
    "BacklogItem",
    "BundlePart",
    "Check",
    "Content",
    "DryRun",
    "Handover",
    "Integration",
    "Merge",
    "Mission",
    "Review",
    "Routine",
    "Step",
    "Task",
    "Thought",
]
