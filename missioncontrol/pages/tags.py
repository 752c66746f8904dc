"""The tags and filters that every page template has, without `{% load %}`."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any

from django import template
from django.forms import BoundField
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from lucide import _render_icon

from missioncontrol import limits
from missioncontrol.pages.markdown import render_markdown
from missioncontrol.pages.navigation import list_sections
from missioncontrol.wording import dollars

register = template.Library()

ROW_PAGES = ("task", "mission", "run", "agent", "project")  # The most specific first.
LOOKS = {
    name: (tone, symbol)
    for names, tone, symbol in (
        ("queued pending", "plain", "circle-dashed"),
        ("running", "info", "circle-play"),
        ("checking", "info", "circle-dot-dashed"),
        ("in_review proposed", "accent", "circle-ellipsis"),
        ("merging", "info", "git-merge"),
        ("approved", "good", "circle-check"),
        ("done completed succeeded passed resolved landed", "good", "circle-check"),
        ("blocked open paused", "warn", "circle-alert"),
        ("failed crashed rejected", "bad", "circle-x"),
        ("cancelled acknowledged abandoned", "plain", "circle-slash"),
    )
    for name in names.split()
}
HAPPENINGS = {
    name: (tone, symbol)
    for names, tone, symbol in (
        ("created proposed", "plain", "circle-plus"),
        ("started resumed retried ran", "plain", "circle-play"),
        ("saved edited changed written planned", "plain", "pencil"),
        ("submitted over", "plain", "git-commit-horizontal"),
        ("stored bound", "plain", "paperclip"),
        ("read decided closed finished", "plain", "check"),
        ("reverted", "warn", "undo-2"),
        ("guided answered turn", "plain", "message-square"),
        ("asked needed requested", "accent", "circle-question-mark"),
        ("passed approved completed ready promoted", "good", "circle-check"),
        ("blocked reached exhausted limited paused stopped interrupted opened waiting flaky", "warn", "circle-alert"),
        ("failed rejected conflict problem broken", "bad", "circle-x"),
        ("cancelled removed skipped ended", "plain", "circle-slash"),
    )
    for name in names.split()
}


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    """A Lucide icon. It is decoration, so give its control a label."""
    return mark_safe(_render_icon(name, None, **{"class": "icon", "aria-hidden": "true"}))


@register.simple_tag
def status(value: str, label: str = "") -> SafeString:
    """The state of a task, mission, run or anything else, in the colour and with the icon that it has everywhere."""
    tone, symbol = LOOKS.get(value, ("plain", "circle"))
    return format_html('<span class="status {}">{}<span>{}</span></span>', tone, icon(symbol), label or words(value))


@register.simple_tag
def avatar(name: object) -> SafeString:
    name = str(name)
    hue = zlib.crc32(name.encode()) % 6
    return format_html('<span class="avatar hue-{}" aria-hidden="true">{}</span>', hue, name[:1].upper())


@register.simple_tag
def link(name: str, pk: object, text: object) -> SafeString:
    """A link to the page called `name`, or just the text if there is no row to link to."""
    if not pk:
        return format_html("<span>{}</span>", text)
    return format_html('<a href="{}">{}</a>', reverse(name, args=[pk]), text)


@register.simple_tag
def meter(value: Decimal | int, limit: Decimal | int | None, label: str) -> SafeString:
    """How much of a cap is used. It turns amber at 80% and red when full."""
    share = min(100, round(100 * value / limit)) if limit else 0
    tone = "bad" if share >= 100 else "warn" if share >= 80 else "accent"
    return format_html('<progress class="{}" max="100" value="{}" aria-label="{}"></progress>', tone, share, label)


@register.simple_tag
def progress(done: int | None, total: int) -> SafeString:
    bar = '<progress class="good" max="{1}" value="{0}" aria-label="Steps done"></progress>'
    return format_html(bar + '<span class="muted small figure">{0} of {1}</span>', done or 0, total)


@register.filter
def tone(value: str) -> str:
    return LOOKS.get(value, ("plain",))[0]


@register.filter
def marked(text: str, query: str) -> SafeString:
    """The text with the query's words highlighted."""
    pieces = re.split(f"({'|'.join(map(re.escape, query.split()))})", text, flags=re.IGNORECASE)
    return mark_safe("".join(f"<mark>{escape(p)}</mark>" if n % 2 else escape(p) for n, p in enumerate(pieces)))


@register.inclusion_tag("components/bars.html")
def bars(points: Sequence[tuple[str, Decimal | int, str]], label: str) -> dict[str, Any]:
    """A bar chart of points, each a label, a value and that value in words."""
    top = max((value for _, value, _ in points), default=0) or 1
    heights = [(name, round(100 * value / top, 1), text) for name, value, text in points]
    return {"points": heights, "label": label, "peak": next((text for _, value, text in points if value == top), "")}


@register.inclusion_tag("components/arguments.html")
def arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """What an agent asks to do, whole, for the operator to decide on."""
    rows = []
    for name, value in given.items():
        is_row = name in ROW_PAGES and type(value) is int and value > 0
        text = value if isinstance(value, str) else as_json(value)
        rows.append((name, text, reverse(name, args=[value]) if is_row else ""))
    return {"arguments": rows}


@register.inclusion_tag("components/field.html")
def field(bound: BoundField) -> dict[str, BoundField]:
    """A form's field with its label and its help."""
    return {"field": bound}


@register.simple_block_tag
def blank(content: str, symbol: str, title: str) -> SafeString:
    """What stands in for a list with nothing in it. The content says what to do next."""
    return format_html('<div class="empty">{}<p class="empty-title">{}</p>{}</div>', icon(symbol), title, content)


@register.simple_tag
def navigation(request: HttpRequest) -> list[tuple[str, list[tuple[Any, bool]]]]:
    return [
        (heading, [(entry, entry.holds(request.path)) for entry in entries])
        for heading, entries in list_sections().items()
    ]


@register.filter
def ago(moment: datetime | None) -> str:
    """`5 min ago` or `in 2 h`, and a date once it is a week away. The tooltip has the operator's local time."""
    if not moment:
        return ""
    local, seconds = timezone.localtime(moment), (timezone.now() - moment).total_seconds()
    if abs(seconds) >= 7 * 86_400:
        text = f"{local.day} {local:%b}" + ("" if abs(seconds) < 300 * 86_400 else f" {local.year}")
    elif abs(seconds) < 60:
        text = "just now" if seconds > -2 else "in a moment"
    else:
        unit, size = ("d", 86_400) if abs(seconds) >= 86_400 else ("h", 3600) if abs(seconds) >= 3600 else ("min", 60)
        text = ("{} ago" if seconds > 0 else "in {}").format(f"{int(abs(seconds) // size)} {unit}")
    stamp = local.isoformat(timespec="seconds")
    return mark_safe(f'<time datetime="{stamp}" title="{local:%a %d %b %Y, %H:%M:%S %Z}">{text}</time>')


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def minutes(count: int) -> str:
    return f"{count:,} min" if count % 60 else f"{count // 60:,} h"


@register.filter
def money(amount: Decimal | None) -> str:
    return dollars(Decimal(amount or 0))


@register.filter
def number(value: int | None) -> str:
    return f"{value or 0:,}"


@register.filter
def words(name: object) -> str:
    """`in_review` as `In review`."""
    text = str(name).replace("_", " ")
    return text[:1].upper() + text[1:]


@register.filter
def sentence(text: str) -> SafeString:
    """Plain text in which only `backticks` mean something."""
    return mark_safe(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def markdown(text: str) -> SafeString:
    return format_html('<div class="prose">{}</div>', render_markdown(text))


@register.filter
def shorten(text: str, limit: int) -> str:
    return limits.cut(text, limit)


@register.filter
def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)


@register.simple_tag
def happening(kind: str, ok: bool | None = None) -> SafeString:
    """The icon of an event, or of an entry in a story, going by the last word of its kind."""
    tone, symbol = HAPPENINGS.get(
        kind.rpartition("_")[2] if ok is None else "passed" if ok else "failed", ("plain", "dot")
    )
    return format_html('<span class="status {}">{}</span>', tone, icon(symbol))


@register.filter
def subject_url(event: Any) -> str:
    """The page of the most specific thing that an event is about."""
    pks = {name: getattr(event, f"{name}_id") for name in ROW_PAGES}
    return next((reverse(name, args=[pk]) for name, pk in pks.items() if pk), "")


@register.filter
def printed(output: str) -> str:
    """A program's output without the codes that colour a terminal."""
    return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", output)


@register.filter
def gist(arguments: str) -> str:
    """The first of a tool call's arguments, which is the path, command or pattern. Models also send broken JSON."""
    try:
        return str(next(iter(json.loads(arguments).values()), ""))[:200]
    except (ValueError, AttributeError, RecursionError):
        return arguments[:200]
