"""A task's diff. A long one is sent in pieces, as they are scrolled to."""

from functools import lru_cache
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from missioncontrol.crypto import stored_secrets
from missioncontrol.errors import Refused
from missioncontrol.pages.diffs import File, parse_patch, render_lines
from missioncontrol.pages.doors import page, valid
from missions.models import Task
from missions.tasks.reading import diff_of

LINES_PER_PIECE = 400


class Piece(forms.Form):
    commit = forms.CharField()
    file = forms.IntegerField(required=False, min_value=0)
    start = forms.IntegerField(required=False, min_value=0)


@page
def diff(request: HttpRequest, pk: int) -> HttpResponse:
    asked, task = valid(Piece(request.GET)), Task.objects.select_related("project").get(pk=pk)
    if asked["commit"] != task.work_commit:
        raise Refused("The work has changed since this page was loaded.", gate="stale")
    files, is_cut = _read_diff(task, task.base_commit, task.work_commit, tuple(stored_secrets()))
    if (index := asked["file"]) is not None:
        if index >= len(files):
            raise Refused("The diff has no such file.")
        piece = _cut_piece(files[index], index, asked["start"] or 0, LINES_PER_PIECE)
        return render(request, "missions/diff_piece.html", {"task": task, "piece": piece})
    pieces, room = [], LINES_PER_PIECE
    for index, file in enumerate(files):
        pieces.append(_cut_piece(file, index, 0, room))
        room = max(0, room - len(file.lines))
    context = {
        "task": task,
        "pieces": pieces,
        "added": sum(file.added for file in files),
        "removed": sum(file.removed for file in files),
        "is_cut": is_cut,
    }
    return render(request, "missions/diff.html", context)


@lru_cache(maxsize=1)  # A long diff is asked for again with each piece of it.
def _read_diff(task: Task, *_also_depends_on: object) -> tuple[list[File], bool]:
    patch = diff_of(task)
    return parse_patch(patch), patch[patch.rfind("\n", 0, -1) + 1 :].startswith("[…")


def _cut_piece(file: File, index: int, start: int, size: int) -> dict[str, Any]:
    lines = file.lines[start : start + size]
    end = start + len(lines)
    html = render_lines(file.path, lines) if lines else ""
    return {"file": file, "index": index, "html": html, "end": end, "left": max(0, len(file.lines) - end)}
