"""What can go wrong with git, sorted by what the caller should do about it."""

import re

URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")


class GitError(Exception):
    """Git failed. The message is a sentence fit for the operator, without any credentials that a URL held."""

    def __init__(self, message: str) -> None:
        super().__init__(URL_CREDENTIALS.sub("***@", message))


class Unsuitable(GitError):
    """The repository cannot be used as it is. The message states the fix."""


class MustWait(GitError):
    """Something passing is in the way. Try again later."""


class Rejected(GitError):
    """The remote said no, and will until the operator changes something."""


class BranchMoved(GitError):
    """The branch is no longer where the caller saw it."""


class NothingToSave(GitError):
    """The slot does not hold the check-out that was worked on, and never will again."""
