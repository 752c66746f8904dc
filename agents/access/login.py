"""The operator's account, which has no password: one-time links sign it in."""

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.urls import reverse
from sesame.utils import get_query_string

from agents.access.permissions import require_operator
from missioncontrol.actor import Actor


def operator_account() -> User:
    account = {"is_staff": True, "is_superuser": True, "password": make_password(None)}
    return User.objects.get_or_create(username="operator", defaults=account)[0]


def make_login_link(*, by: Actor) -> str:
    require_operator(by, "signs in")
    return f"{settings.PUBLIC_URL or settings.HOME.url()}{reverse('login')}{get_query_string(operator_account())}"
