import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from missioncontrol import settings


def load_settings(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return runpy.run_path(settings.__file__)


def test_an_https_public_url_is_trusted_and_makes_cookies_secure(monkeypatch):
    loaded = load_settings(monkeypatch, MISSIONCONTROL_PUBLIC_URL="https://MC.example:443/")

    assert "mc.example" in loaded["ALLOWED_HOSTS"]
    assert loaded["CSRF_TRUSTED_ORIGINS"] == ["https://mc.example"]
    assert loaded["SESSION_COOKIE_SECURE"] and loaded["CSRF_COOKIE_SECURE"]


@pytest.mark.parametrize("url", ["mc.example", "ftp://mc.example", "https://mc.example/sub", "https://mc.example:x"])
def test_a_malformed_public_url_is_named(monkeypatch, url):
    with pytest.raises(ImproperlyConfigured, match="MISSIONCONTROL_PUBLIC_URL"):
        load_settings(monkeypatch, MISSIONCONTROL_PUBLIC_URL=url)


def test_an_external_database_keeps_its_own_options(monkeypatch):
    url = "postgres://me:p%40ss@db.example:6543/work?sslmode=require&options=-c%20search_path%3Dmc"

    database = load_settings(monkeypatch, DATABASE_URL=url)["DATABASES"]["default"]

    assert [database[key] for key in ("PASSWORD", "HOST", "PORT", "NAME")] == ["p@ss", "db.example", "6543", "work"]
    assert database["OPTIONS"]["sslmode"] == "require"
    assert database["OPTIONS"]["options"].endswith("lock_timeout=15s -c search_path=mc")
