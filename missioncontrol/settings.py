"""Django settings. Everything that varies comes from the environment or the data home."""

from pathlib import Path

import environ

from missioncontrol import limits
from missioncontrol.home import Home

env = environ.Env()
PACKAGE = Path(__file__).parent

HOME = Home.current()
SECRET_KEY = HOME.secret_key()
PUBLIC_URL = env.str("MISSIONCONTROL_PUBLIC_URL", "").rstrip("/")
REDIS_URL = HOME.redis_url()
WORKER_THREADS = 256

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "missioncontrol",
    "notifications",
    "agents",
    "missions",
    "chat",
    "ceo",
]
ROOT_URLCONF = "missioncontrol.urls"

DATABASES = {"default": env.db_url_config(HOME.database_url())}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES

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
            ]
        },
    }
]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["agents.api.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["missioncontrol.rest.OperatorOnly"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["missioncontrol.rest.BodyParser"],
    "DEFAULT_PAGINATION_CLASS": "missioncontrol.rest.NewestFirst",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "missioncontrol.rest.explain_error",
    "UNAUTHENTICATED_USER": None,
}

TIME_ZONE = "UTC"
USE_I18N = False
