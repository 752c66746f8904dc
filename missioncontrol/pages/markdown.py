"""Markdown from agents, repositories and users, as HTML that can neither run nor fetch anything."""

from functools import cache

import nh3
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from missioncontrol.pages.highlighting import highlight_code

TAGS = "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul"

_cleaner = nh3.Cleaner(
    tags=set(TAGS.split()),
    attributes={"a": {"href", "title"}, "ol": {"start"}, "span": {"class"}},
    set_tag_attribute_values={"pre": {"tabindex": "0"}},
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
)


@cache
def _parser() -> MarkdownIt:
    # With images off, `![alt](url)` is left as a link, which fetches nothing until it is clicked.
    options = {"breaks": True, "highlight": lambda code, language, _: highlight_code(code, language)}
    return MarkdownIt("js-default", options).disable("image")


def render_markdown(text: str) -> SafeString:
    return mark_safe(_cleaner.clean(_parser().render(text)))
