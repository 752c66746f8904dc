"""Judging a page as it is shown."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

WIDE = {"width": 1360, "height": 860}
PHONE = {"width": 390, "height": 800}
# To preload style sheets, axe would add inline styles, which the content security policy reports.
AXE_OPTIONS = {"resultTypes": ["violations"], "preload": False}


def open_live(page, path):
    """Go to a page, and wait until it is listening for updates and has loaded its parts."""
    page.goto(path)
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("main").get_by_text("Loading the")).to_have_count(0)


def serious_violations(page):
    """What axe finds, as rule and element."""
    found = Axe().run(page, options=AXE_OPTIONS).response["violations"]
    return [
        (rule["id"], node["html"])
        for rule in found
        if rule["impact"] in ("serious", "critical")
        for node in rule["nodes"]
    ]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
