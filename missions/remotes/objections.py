"""What stands against a pull request and has not been passed on to its author yet."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from missioncontrol.wording import word
from missions.github.client import GitHub
from missions.github.shapes import Pull, Review

FAILED_RUNS = ("failure", "timed_out", "startup_failure")
FAILED_STATUSES = ("failure", "error")
MOST_ANNOTATIONS = 30


@dataclass(frozen=True)
class Objection:
    """`key` names it for good, and `source` is a login, a check's name or a branch."""

    kind: Literal["review", "ci", "conflict"]
    key: str
    source: str
    text: str


def find_objections(github: GitHub, pull: Pull, handled: Collection[str]) -> list[Objection]:
    found = [*_requested_changes(github, pull, handled), *_failed_ci(github, pull.head.sha, handled)]
    if pull.mergeable is False and (key := f"conflict:{pull.head.sha}") not in handled:
        text = f"The pull request conflicts with {pull.base.ref}, which has moved."
        found.append(Objection("conflict", key, pull.base.ref, text))
    return found


def _requested_changes(github: GitHub, pull: Pull, handled: Collection[str]) -> Iterator[Objection]:
    standing: dict[str, list[Review]] = {}
    for review in github.list_reviews(pull.number):  # Oldest first.
        if review.user and review.state == "APPROVED":
            standing.pop(review.user.login, None)
        elif review.user and review.state == "CHANGES_REQUESTED" and f"review:{review.id}" not in handled:
            standing.setdefault(review.user.login, []).append(review)
    # Anyone can review a public repository, and their words would become an agent's instructions.
    standing = {login: reviews for login, reviews in standing.items() if github.may_write(login)}
    comments = github.list_line_comments(pull.number) if standing else []
    for login, reviews in standing.items():
        for review in reviews:
            own = [comment for comment in comments if comment.pull_request_review_id == review.id]
            text = word("missions/changes_requested.txt", review=review, comments=own)
            yield Objection("review", f"review:{review.id}", login, text)


def _failed_ci(github: GitHub, commit: str, handled: Collection[str]) -> Iterator[Objection]:
    for run in github.list_check_runs(commit):
        if run.conclusion in FAILED_RUNS and (key := f"check:{run.id}") not in handled:
            notes = github.list_annotations(run.id)[:MOST_ANNOTATIONS] if run.output.annotations_count else []
            texts = [run.output.title, run.output.summary, run.output.text]
            text = word("missions/ci_failed.txt", name=run.name, url=run.html_url, texts=texts, annotations=notes)
            yield Objection("ci", key, run.name, text)
    for status in github.list_statuses(commit):
        if status.state in FAILED_STATUSES and (key := f"status:{status.id}") not in handled:
            name, texts = status.context, [status.description]
            text = word("missions/ci_failed.txt", name=name, url=status.target_url, texts=texts, annotations=[])
            yield Objection("ci", key, name, text)
