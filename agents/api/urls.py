from django.urls import path

from agents.api import control, runs, team
from missioncontrol.rest.resources import routes

urlpatterns = [
    *routes(
        {
            "providers": team.Providers,
            "agents": team.Agents,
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
    path("stop", control.stop),
    path("resume", control.resume),
    path("login-links", control.login_links),
]
