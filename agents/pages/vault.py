from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from agents.memory.notes import MEMORIES, MemoryFields, add_memory, edit_memory, forget_memory, search_notes
from agents.memory.vault import THE_VAULT, MemorySettings
from agents.models import Agent, BrokenNote, Memory, Project
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Refused
from missioncontrol.pages.doors import Go, action, page, valid
from missioncontrol.pages.forms import choose_by_name
from missioncontrol.pages.paging import page_of
from missioncontrol.validation import parse


class NoteFilter(forms.Form):
    q = forms.CharField(required=False, max_length=300)
    kind = forms.ChoiceField(choices=Memory.Kind.choices, required=False)


class NoteForm(forms.Form):
    title = forms.CharField(required=False, empty_value=None, widget=forms.TextInput({"autofocus": True}))
    text = forms.CharField(widget=forms.Textarea({"rows": 12}), help_text="Markdown.")
    kind = forms.ChoiceField(choices=Memory.Kind.choices, initial=Memory.Kind.FACT)
    agent = choose_by_name(Agent, "Every agent", label="For")
    project = choose_by_name(Project, "Every project", label="In")
    version = forms.CharField(required=False, widget=forms.HiddenInput)


@page
def vault(request: HttpRequest) -> HttpResponse:
    chosen = valid(NoteFilter(request.GET))
    notes = (search_notes(chosen["q"]) if chosen["q"] else MEMORIES).defer("markdown")
    context = {
        "chosen": chosen,
        "kinds": Memory.Kind.choices,
        "page": page_of(request, notes.filter(kind=chosen["kind"]) if chosen["kind"] else notes, 30),
        "folder": MemorySettings.current().root,
        "problem": THE_VAULT.values_list("problem", flat=True).first(),
        "broken": BrokenNote.objects.order_by("path")[:20],
    }
    return render(request, "agents/vault.html", context)


@page
def note(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "agents/note.html", {"note": MEMORIES.get(pk=pk)})


@page
def new(request: HttpRequest) -> HttpResponse:
    return render(request, "agents/note_form.html", {"form": NoteForm(initial=request.GET.dict())})


@action
def create(request: HttpRequest) -> Go:
    given = valid(NoteForm(request.POST))
    del given["version"]
    note = add_memory(parse(MemoryFields, given), by=OPERATOR)
    return Go(reverse("note", args=[note.pk]), "Saved the note.")


@page
def edit(request: HttpRequest, pk: int) -> HttpResponse:
    note = MEMORIES.get(pk=pk)
    form = NoteForm(initial=_values_of(note) | {"version": note.fingerprint})
    return render(request, "agents/note_form.html", {"note": note, "form": form})


@action
def save(request: HttpRequest, pk: int) -> Go:
    note, given = MEMORIES.get(pk=pk), valid(NoteForm(request.POST))
    if given["version"] != note.fingerprint:
        raise Refused("This note has changed since you opened it. Copy your text, and reload to see the other version.")
    changes = {name: given[name] for name, value in _values_of(note).items() if given[name] != value}
    edit_memory(pk, parse(MemoryFields, changes), by=OPERATOR)
    return Go(reverse("note", args=[pk]), "Saved the note.")


@action
def forget(request: HttpRequest, pk: int) -> Go:
    forget_memory(pk, by=OPERATOR)
    return Go(reverse("vault"), "Forgot the note.")


def _values_of(note: Memory) -> dict[str, Any]:
    plain = {"title": note.title, "text": note.body, "kind": note.kind}
    return plain | {"agent": note.agent_id, "project": note.project_id}
