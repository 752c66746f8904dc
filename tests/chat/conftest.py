import pytest

from chat.conversations import open_briefing
from missioncontrol.actor import OPERATOR
from tests.factories import make_agent, make_project, make_provider


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr("agents.runs.leases.POLL_SECONDS", 0.02)
    monkeypatch.setattr("agents.runtimes.metering.RETRY_SECONDS", (0.01,))


@pytest.fixture
def project(workers, repository):
    return make_project(repository)


@pytest.fixture
def hire(project, model_server):
    """Makes agents on the project that chat with the fake model and take no tasks."""
    provider = make_provider(model_server, "openai_compatible", prices={"fake-model": {"input": 3, "output": 15}})

    def hire(name, **fields):
        defaults = {"provider": provider, "model": "fake-model", "worker_enabled": False}
        return make_agent(project, name=name, **defaults | fields)

    return hire


@pytest.fixture
def rita(hire):
    return hire("Rita", identity="You distrust clever code.")


@pytest.fixture
def briefing(rita, project):
    return open_briefing(rita, project, by=OPERATOR)


@pytest.fixture
def ask(api, workers):
    """Posts a message through the REST API, and returns the reply."""

    def ask(conversation, text="Hello", **fields):
        workers.start()
        return api.post(f"/api/conversations/{conversation.pk}/messages", text=text, wait=True, **fields)["reply"]

    return ask
