import json
from datetime import UTC, datetime

import pytest

from missioncontrol.errors import Invalid
from missions.models import Task
from missions.tasks.backlog_formats import read_backlog
from tests.factories import make_project, make_task

MARKDOWN = """\
---
tags:
  - not a task
---
# Backlog

- [ ] Fix **login** in `auth.py`
      on Safari
  - [ ] see the console
  ```
  - a line of a log
  ```
- [x] Add a logo
  - a detail of it
  - [ ] Make a dark logo
- Storage:
  - [ ] Document __init__
- ~~Port to Perl~~

```
- [ ] an example
```
<!--
- [ ] commented out
-->

## API
1. Add tests
2. [Paginate](https://example.com/7) lists

## CLI
* Add tests
*[ ] Read List<T>

## Done
- Ship it
"""

ISSUES = [
    {"number": 7, "title": "Crash", "body": "a\r\nb", "labels": [{"id": "x", "name": "bug"}], "state": "OPEN"},
    {"number": 8, "title": "Old", "body": None, "state": "CLOSED"},
]


@pytest.fixture
def load(api, workers, repository):
    project = make_project(repository)

    def import_backlog(text, **options):
        return api.post("/api/tasks/import", project=project.pk, text=text, **options)["items"]

    import_backlog.project = project
    return import_backlog


def outcomes(items):
    return [item["outcome"] for item in items]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_markdown_backlog_is_previewed_without_adding_anything(load, line_end):
    items = load(MARKDOWN.replace("\n", line_end))

    assert [(item["title"], item["outcome"]) for item in items] == [
        ("Fix login in `auth.py` on Safari", "new"),
        ("Add a logo", "finished"),
        ("Make a dark logo", "new"),
        ("Document __init__", "new"),
        ("Port to Perl", "finished"),
        ("API: Add tests", "new"),
        ("Paginate lists", "new"),
        ("CLI: Add tests", "new"),
        ("Read List<T>", "new"),
        ("Ship it", "finished"),
    ]
    assert items[0]["description"].startswith("- [ ] see the console\n```\n- a line of a log\n```")
    assert "https://example.com/7" in items[6]["description"]
    assert not Task.objects.exists()


def test_importing_again_adds_nothing_however_old_or_renamed_the_tasks_are(load):
    assert outcomes(load(json.dumps(ISSUES), commit=True)) == ["added", "finished"]
    task = Task.objects.get()
    assert (task.description, task.tags) == ("a\nb\n\nFrom issue #7", ["bug"])
    Task.objects.update(title_key="", status="done", finished_at=datetime(2020, 1, 1, tzinfo=UTC))

    assert outcomes(load(json.dumps([ISSUES[0] | {"title": "Renamed"}]), commit=True)) == ["imported"]


def test_duplicates_are_left_out_and_limits_on_open_work_refuse_nothing(api, load):
    api.patch("/api/policies/factory_limits", max_open_tasks=1)
    make_task(load.project, "Fix the README typo")

    items = load("- Fix typo in README\n- Add search\n- Implement search\n- Add export", commit=True)

    assert outcomes(items) == ["duplicate", "added", "duplicate", "added"]
    assert not Task.objects.filter(depends_on__isnull=False).exists()


def test_a_long_item_keeps_all_its_words():
    [item] = read_backlog("- " + "word " * 100 + "last")

    assert len(item.title) <= 300
    assert item.description.endswith("last")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Just prose.", "no list"),
        ('[{"title": "Cut', "JSON array"),
        ('{"title": "A"}\n{"title": "B"}', "JSON array"),
        ('[{"number": 1}]', "issues.0.title"),
    ],
)
def test_what_is_no_backlog_is_refused_with_the_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        read_backlog(text)


def test_a_list_pasted_from_a_web_page_or_a_terminal_reads_the_same():
    assert read_backlog("\x1b[1m-\xa0[\xa0]\xa0Fix it\x1b[0m \n  - soon ") == read_backlog("- [ ] Fix it\n  - soon")


def test_a_second_line_that_begins_a_sentence_describes_its_item():
    (item,) = read_backlog("- [ ] Stream the **invoice** export\n  It runs out of memory\n  on large accounts.")

    assert (item.title, item.description) == ("Stream the invoice export", "It runs out of memory on large accounts.")
