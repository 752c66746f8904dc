"""Sorting what a program says about its own failure into our classes."""

import re

from agents.models import Run
from agents.runs.lifecycle import Ending, Outcome
from agents.runs.rate_limits import pause_account

CANNOT_EXECUTE = (126, 127)
# How agent programs report a spent quota on their last line, some of them with exit status 0.
QUOTA_ERROR = re.compile(
    r"^\W*(\w+ )?error\b.*(rate.?limit|quota|usage limit|\b429\b)"
    r"|^\W*(you['’]ve|you have) (hit|reached|exceeded) your .*(limit|quota)"  # noqa: RUF001
    r"|^\W*([\w-]+ ){0,3}(usage limit|rate limit|quota|weekly limit) (reached|exceeded)",
    re.IGNORECASE,
)
# These are looked for only in what is known to be an error.
LIMIT = re.compile(r"rate.?limit|quota|usage.limit|hit your .*limit|too many requests|\b429\b", re.IGNORECASE)
SIGN_IN = re.compile(
    r"authenticat|unauthorized|not logged in|log ?in again|invalid (api key|token)|billing_error|\b401\b", re.IGNORECASE
)


class Failed(Exception):
    """The program's turn went wrong. `resets_in` is how many seconds its quota needs, if it said so."""

    def __init__(self, message: str, ending: Ending | None = None, *, resets_in: float | None = None) -> None:
        super().__init__(message)
        self.ending, self.resets_in = ending, resets_in


def judge_failure(run: Run, failure: Failed, cause: str) -> Outcome:
    """`cause` is the failure's message, redacted. Trouble with a provider's account is for the gateway to see."""
    ending = failure.ending or Ending.ERROR
    if failure.ending is None and run.provider is None:
        ending = Ending.RATE_LIMIT if LIMIT.search(cause) else Ending.CONFIGURATION if SIGN_IN.search(cause) else ending
    if ending == Ending.RATE_LIMIT:
        pause_account(run, cause, seconds=failure.resets_in)
    return Outcome(ending, cause)
