from django.urls import path

from agents.api import control, health, memory, reference, runs, team, team_files
from missioncontrol.rest.resources import routes

urlpatterns = [
    *routes(
        {
            "providers": team.Providers,
            "agents": team.Agents,
            "memories": memory.Memories,
            "tokens": team.Tokens,
            "runs": runs.Runs,
            "recovery-cases": runs.RecoveryCases,
            "policies": control.Policies,
            "admin-requests": control.AdminRequests,
            "budgets": control.Budgets,
            "allowances": control.Allowances,
        }
    ),
    path("operations/<str:name>", control.Operations.as_view({"post": "perform"})),
    path("agent-programs", team.AgentPrograms.as_view({"get": "list"})),
    path("vault", memory.vault),
    path("team", team_files.export),
    path("team/import", team_files.take_in),
    path("team/starter", team_files.hire_starters),
    path("status", health.status),
    path("schema", reference.Schema.as_view()),
    path("docs", reference.Docs.as_view()),
    path("stop", control.stop),
    path("resume", control.resume),
    path("login-links", control.login_links),
]
