from django import template
from django.conf import settings

from missioncontrol.launcher.supervisor import recorded_children

register = template.Library()


@register.simple_tag
def flower_url() -> str:
    """Empty unless the launcher runs Flower, whose last argument is its port."""
    flower = recorded_children(settings.HOME).get("flower")
    return f"http://127.0.0.1:{flower.cmdline()[-1]}" if flower else ""
