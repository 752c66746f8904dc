"""Every HTTP route."""

from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views.generic import RedirectView

from missioncontrol.health import health_view
from missioncontrol.pages.session import SignIn, sign_out
from missioncontrol.rest.resources import no_such_endpoint

api: list[URLPattern | URLResolver] = [
    path("", include("ceo.api.urls")),
    path("", include("chat.api.urls")),
    path("", include("missions.api.urls")),
    path("", include("agents.api.urls")),
    path("", include("notifications.api")),
    re_path("", no_such_endpoint),
]

urlpatterns = [
    path("health", health_view, name="health"),
    path("api/", include(api)),
    path("login", SignIn.as_view(), name="login"),
    path("logout", sign_out, name="logout"),
    path("", include("ceo.pages.urls")),
    path("", include("chat.pages.urls")),
    path("", include("missions.pages.urls")),
    path("", include("agents.pages.urls")),
    path("", include("notifications.pages.urls")),
    path("admin/login/", RedirectView.as_view(pattern_name="login")),
    path("admin/", admin.site.urls),
]
