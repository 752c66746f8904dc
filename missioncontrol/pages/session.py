"""Signing in with a one-time link, and signing out."""

from django.conf import settings
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from sesame.views import LoginView

from missioncontrol.pages.doors import Go, action


class SignIn(LoginView):
    def login_failed(self) -> HttpResponse:
        if self.request.user.is_authenticated:
            return redirect(settings.LOGIN_REDIRECT_URL)
        spent = "sesame" in self.request.GET
        return render(self.request, "login.html", {"spent": spent}, status=403 if spent else 200)


@action
def sign_out(request: HttpRequest) -> Go:
    logout(request)
    return Go(settings.LOGIN_URL, "You are signed out.")
