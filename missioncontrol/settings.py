"""Django settings. Everything that varies comes from the environment or the data home."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from psycopg.conninfo import conninfo_to_dict

from missioncontrol import limits
from missioncontrol.home import Home
from missioncontrol.logs import logging_config

PACKAGE = Path(__file__).parent

HOME = Home.current()
SECRET_KEY = HOME.secret_key()
PUBLIC_URL = os.environ.get("MISSIONCONTROL_PUBLIC_URL", "").rstrip("/")
REDIS_URL = HOME.redis_url()
DEMO = bool(os.environ.get("MISSIONCONTROL_DEMO"))
WORKER_THREADS = 256
CONCURRENT_CHECKS = int(os.environ.get("MISSIONCONTROL_CONCURRENT_CHECKS") or max(2, os.cpu_count() or 2))
LEASE_SECONDS = int(os.environ.get("MISSIONCONTROL_LEASE_SECONDS", "30"))
SNAPSHOT_SECONDS = int(os.environ.get("MISSIONCONTROL_SNAPSHOT_SECONDS", "60"))
SEVERAL_HOSTS = bool(os.environ.get("DATABASE_URL"))  # No other host can reach the embedded database.
JOINED = bool(os.environ.get("MISSIONCONTROL_JOINED"))  # Set by `missioncontrol worker` away from the main host.

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "missioncontrol",
    "notifications",
    "agents",
    "missions",
    "chat",
    "ceo",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "ceo.pages.shell.OperatorTimeZone",
]
ROOT_URLCONF = "missioncontrol.urls"
ASGI_APPLICATION = "missioncontrol.asgi.application"
LOGGING = logging_config()

_address = conninfo_to_dict(HOME.database_url())
# A frozen process loses its transaction, and with it its locks, before those who wait for them give up.
_time_limits = "-c idle_in_transaction_session_timeout=10s -c lock_timeout=15s"
# Pauses between attempts to reconnect double. Giving up early lets the next request start again with short ones.
_pool = {"min_size": 1, "max_size": 16, "max_idle": 10, "timeout": 30, "reconnect_timeout": 3, "num_workers": 2}
DATABASES = {
    "default": {
        "ENGINE": "missioncontrol.postgres",
        **{name.upper(): _address.pop(name, "") for name in ("user", "password", "host", "port")},
        "NAME": _address.pop("dbname", ""),
        "OPTIONS": {
            "connect_timeout": 5,
            **_address,
            "options": f"{_time_limits} {_address.get('options', '')}".strip(),
            "pool": _pool,
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES

CHANNEL_LAYERS = {
    "default": {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": {"hosts": [REDIS_URL]}}
}

if PUBLIC_URL and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:[1-9]\d{0,4})?", PUBLIC_URL.lower()):
    raise ImproperlyConfigured(f"MISSIONCONTROL_PUBLIC_URL must look like https://host[:port], not {PUBLIC_URL}.")
_public = urlsplit(PUBLIC_URL.lower())
LOOPBACK_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ALLOWED_HOSTS = [*LOOPBACK_HOSTS]
CSRF_TRUSTED_ORIGINS = []
if PUBLIC_URL:
    ALLOWED_HOSTS.append(_public.netloc.removesuffix(f":{_public.port}"))
    # Browsers leave the scheme's own port out of an origin.
    CSRF_TRUSTED_ORIGINS.append(_public.geturl().removesuffix(":443" if _public.scheme == "https" else ":80"))
if _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
# Cookies ignore ports, so Django's usual names would clash with any Django project that the operator runs locally.
SESSION_COOKIE_NAME = "missioncontrol_demo_session" if DEMO else "missioncontrol_session"
CSRF_COOKIE_NAME = "missioncontrol_csrf"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

AUTHENTICATION_BACKENDS = ["sesame.backends.ModelBackend"]
LOGIN_URL = "/login"
LOGIN_REDIRECT_URL = "/start"
SESAME_ONE_TIME = True
SESAME_MAX_AGE = 15 * 60
SESAME_TOKENS = ["sesame.tokens_v2"]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

# A wheel carries the templates inside the package; a checkout has them at the top.
TEMPLATE_DIRS = [PACKAGE.parent / "templates", PACKAGE / "templates"]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": TEMPLATE_DIRS,
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "ceo.pages.shell.shell_context",
            ],
            "builtins": ["missioncontrol.pages.tags"],
        },
    }
]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["agents.api.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["missioncontrol.rest.conventions.OperatorOnly"],
    "DEFAULT_RENDERER_CLASSES": ["missioncontrol.rest.conventions.Renderer"],
    "DEFAULT_PARSER_CLASSES": ["missioncontrol.rest.conventions.BodyParser"],
    "DEFAULT_PAGINATION_CLASS": "missioncontrol.rest.lists.NewestFirst",
    "DEFAULT_FILTER_BACKENDS": ["missioncontrol.rest.lists.StrictFilters"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "missioncontrol.rest.conventions.explain_error",
    "DEFAULT_METADATA_CLASS": None,
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Mission Control",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api",
    "COMPONENT_SPLIT_REQUEST": True,
    "OAS_VERSION": "3.1.0",
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": ["missioncontrol.rest.schema.add_errors"],
}

TIME_ZONE = "UTC"
USE_I18N = False
