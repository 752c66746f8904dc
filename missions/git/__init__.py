"""Everything Mission Control does with git. Nothing here knows about tasks or the database."""

from missions.git.clone import Clone
from missions.git.errors import BranchMoved, GitError, MustWait, NothingToSave, Rejected, Unsuitable
from missions.git.files import CommitFiles
from missions.git.slots import Slot, Snapshot
from missions.git.source import Source, inspect_source
from missions.git.store import Change, Replayed

__all__ = [
    "BranchMoved",
    "Change",
    "Clone",
    "CommitFiles",
    "GitError",
    "MustWait",
    "NothingToSave",
    "Rejected",
    "Replayed",
    "Slot",
    "Snapshot",
    "Source",
    "Unsuitable",
    "inspect_source",
]
