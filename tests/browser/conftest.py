"""Headless Chromium against the real ASGI application, served from a thread of the test process.

So a test can use the factories and `workers` as any other does. `page` is signed in; `visitor` is not.
"""

import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from sesame.utils import get_query_string

from agents.access.login import operator_account

PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
def site(servers):
    """The server's address."""
    from daphne.server import Server, reactor

    from missioncontrol.asgi import application

    ready = threading.Event()
    server = Server(
        application,
        ["tcp:0:interface=127.0.0.1"],
        signal_handlers=False,
        ready_callable=lambda: reactor.callLater(0, ready.set),
    )
    threading.Thread(target=server.run, daemon=True).start()
    assert ready.wait(30)
    yield "http://{}:{}".format(*server.listening_addresses[0])
    reactor.callFromThread(reactor.stop)


@pytest.fixture(scope="package")
def browser():
    """For this package only: Playwright keeps an event loop running, which Django takes for async code."""
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        expect.set_options(timeout=PATIENCE_MS)
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))


@pytest.fixture
def visitor(browser, site, workers):
    """A script error, a breach of the content security policy or a server error fails the test."""
    problems = []
    context = browser.new_context(base_url=site, viewport={"width": 1360, "height": 860})
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(error.stack or error.message))
    page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    page.on("response", lambda response: response.status >= 500 and problems.append(response.url))
    yield page
    context.close()
    assert not problems


@pytest.fixture
def page(visitor):
    visitor.goto(f"/login{get_query_string(operator_account())}")
    return visitor
