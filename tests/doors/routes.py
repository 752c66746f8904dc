"""Every route that the instance serves, found by walking the URL patterns."""

import re

from django.urls import URLResolver, get_resolver

METHODS = ("get", "post", "put", "patch", "delete")
PARAMETER = re.compile(r"\(\?P<\w+>(?:[^()]|\([^()]*\))*\)|<[\w:]+>")


def all_routes(patterns=None, prefix="/"):
    """Each path, with `{}` for its parameters, and its view."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        path = prefix + re.sub(r"[\^$\\]", "", PARAMETER.sub("{}", str(pattern.pattern)))
        if isinstance(pattern, URLResolver):
            yield from all_routes(pattern.url_patterns, path)
        else:
            yield path, pattern.callback


def api_endpoints():
    """Each REST endpoint's method, path and view class."""
    for path, view in all_routes():
        if hasattr(view, "cls"):
            offered = getattr(view, "actions", None) or dir(view.cls)
            yield from ((method, path, view.cls) for method in METHODS if method in offered)


def fill(path, value):
    return path.replace("{}", str(value))
