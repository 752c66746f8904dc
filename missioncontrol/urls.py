"""Every HTTP route."""

from django.contrib import admin
from django.urls import path
from sesame.views import LoginView

from missioncontrol.health import health_view

urlpatterns = [
    path("health", health_view, name="health"),
    path("login", LoginView.as_view(), name="login"),
    path("admin/", admin.site.urls),
]
