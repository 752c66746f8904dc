"""The permissions policy, as a table of permissions by role."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.access.permissions import Level, Permission, Permissions
from agents.models import Agent
from agents.pages.settings import list_groups
from agents.policies import change_policy
from missioncontrol.actor import OPERATOR
from missioncontrol.pages.doors import action, page, valid

LEVELS = [str(level) for level in Level]
MEANINGS = {
    Permission.CREATE_TASK: "Add tasks to its projects.",
    Permission.PROPOSE_MISSION: "Propose missions for approval.",
    Permission.APPROVE_MISSION: "Approve or reject others' proposals.",
    Permission.REMEMBER: "Write notes into the vault.",
    Permission.SEND_MESSAGE: "Write to other agents.",
    Permission.CLOSE_THREAD: "End a thread in a channel.",
    Permission.ATTACH_ARTIFACT: "Store reports, logs and files.",
    Permission.OVERRIDE_ROUTE: "Change who gets a message.",
    Permission.RECORD_DECISION: "Record a decision for everyone.",
    Permission.ADMINISTER: "Retry, cancel and reassign work.",
}


class Override(forms.Form):
    permission = forms.ChoiceField(choices=[(name, name) for name in Permission])
    level = forms.CharField(required=False)


def override(grants: Mapping[Any, str], request: HttpRequest) -> dict[str, str]:
    """The grants with the posted one set or, without a level, left to its default."""
    given = valid(Override(request.POST))
    return {str(name): str(level) for name, level in {**grants, given["permission"]: given["level"]}.items() if level}


@page
def permissions(request: HttpRequest) -> HttpResponse:
    policy = Permissions.current()
    roles = sorted({*policy.roles, *(role.lower() for role in Agent.objects.values_list("role", flat=True) if role)})
    role = request.GET.get("role", "").lower()
    own = policy.roles.get(role, {}) if role else policy.default
    inherited = policy.default if role else {}
    rows = [(name, MEANINGS.get(name), inherited.get(name, Level.DENIED), own.get(name)) for name in Permission]
    context = {"groups": list_groups(), "roles": roles, "role": role, "permissions": rows, "levels": LEVELS}
    return render(request, "agents/settings/permissions.html", context)


@action
@transaction.atomic
def grant(request: HttpRequest) -> str:
    policy, role = Permissions.lock(), request.POST.get("role", "").lower()
    own = policy.roles.get(role, {}) if role else policy.default
    grants = override(own, request)
    change_policy(Permissions, {"roles": {**policy.roles, role: grants}} if role else {"default": grants}, by=OPERATOR)
    return "Saved the permission."
