import pytest

from tests.factories import make_agent, make_project, make_provider


@pytest.fixture
def project(workers, repository):
    return make_project(repository)


@pytest.fixture
def lead(project, model_server):
    """A built-in agent that takes no tasks."""
    provider = make_provider(model_server, "openai_compatible", prices={"fake-model": {"input": 3, "output": 15}})
    return make_agent(project, name="Chad", type="lead", provider=provider, model="fake-model", worker_enabled=False)


@pytest.fixture
def api_of(api):
    """The API as an agent with a lasting token."""
    return lambda agent: api.using(api.post(f"/api/agents/{agent.pk}/tokens")["token"])
