from django.urls import path

from agents.pages import agent, costs, permissions, runs, settings, team, vault

urlpatterns = [
    path("team", team.team, name="team"),
    path("team/hire", team.hire_starters, name="team-hire"),
    path("team/file", team.team_file, name="team-file"),
    path("team/download", team.download, name="team-download"),
    path("team/preview", team.take_in, {"dry_run": True}, name="team-preview"),
    path("team/import", team.take_in, {"dry_run": False}, name="team-import"),
    path("agents/new", agent.edit, name="agent-new"),
    path("agents/create", agent.save, name="agent-create"),
    path("agents/<int:pk>", agent.agent, name="agent"),
    *(
        path(f"agents/<int:pk>/{view.__name__}", view, name=f"agent-{view.__name__}")
        for view in (agent.edit, agent.save, agent.permit, agent.resume, agent.delete)
    ),
    path("agents/<int:pk>/token", settings.issue_token, name="agent-token"),
    path("costs", costs.costs, name="costs"),
    path("vault", vault.vault, name="vault"),
    path("vault/new", vault.new, name="note-new"),
    path("vault/create", vault.create, name="note-create"),
    path("vault/<int:pk>", vault.note, name="note"),
    path("vault/<int:pk>/edit", vault.edit, name="note-edit"),
    path("vault/<int:pk>/save", vault.save, name="note-save"),
    path("vault/<int:pk>/forget", vault.forget, name="note-forget"),
    path("settings", settings.providers, name="settings"),
    path("settings/providers/new", settings.edit_provider, name="provider-new"),
    path("settings/providers/create", settings.store_provider, name="provider-create"),
    path("settings/providers/<int:pk>", settings.edit_provider, name="provider-edit"),
    path("settings/providers/<int:pk>/save", settings.store_provider, name="provider-save"),
    path("settings/providers/<int:pk>/test", settings.try_provider, name="provider-test"),
    path("settings/providers/<int:pk>/delete", settings.delete_provider, name="provider-delete"),
    path("settings/policies/permissions", permissions.permissions, name="permissions"),
    path("settings/policies/permissions/grant", permissions.grant, name="permissions-grant"),
    path("settings/policies/<slug:name>", settings.policy, name="policy"),
    path("settings/policies/<slug:name>/save", settings.save_policy, name="policy-save"),
    path("settings/tokens", settings.tokens, name="tokens"),
    path("settings/tokens/create", settings.issue_token, name="token-create"),
    path("settings/tokens/<int:pk>/revoke", settings.revoke_token, name="token-revoke"),
    path("runs/<int:pk>", runs.run, name="run"),
    path("runs/<int:pk>/steps", runs.steps, name="run-steps"),
    path("runs/<int:pk>/packets", runs.packets, name="run-packets"),
]
