"""A pull request's title and body."""

from agents.redaction import Redactor
from missioncontrol import limits
from missioncontrol.wording import dollars, word
from missions.github.markup import as_block, as_line, neutralise
from missions.models import Task
from missions.story import story_of_task

LONGEST_TITLE = 250  # GitHub takes 256 characters, and 65,536 in a body.
LONGEST_STORY = 45_000


def describe_pull(task: Task) -> dict[str, str]:
    story, redact = story_of_task(task), Redactor.of_instance()

    def safe(text: str) -> str:
        return neutralise(redact(text))

    entries = [(as_line(safe(entry.text)), entry.detail and as_block(safe(entry.detail))) for entry in story.entries]
    left_out = 0
    while sum(len(text) + len(detail) + 10 for text, detail in entries) > LONGEST_STORY:
        del entries[1]  # What was asked for, and the latest, matter most.
        left_out += 1
    body = word(
        "missions/pull_request.md",
        task=task,
        summary=task.summary.strip() and as_block(safe(limits.cut(task.summary, 6000))),
        entries=entries,
        left_out=left_out,
        cost="unpriced" if story.unpriced and not story.cost_usd else dollars(story.cost_usd),
    )
    return {"title": safe(task.title)[:LONGEST_TITLE], "body": body}
