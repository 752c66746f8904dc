import itertools

import pytest

from tests.factories import make_agent, make_project, make_provider
from tests.fakes.model_server import call


@pytest.fixture
def project(workers, repository):
    return make_project(repository)


@pytest.fixture
def provider(db, model_server):
    return make_provider(model_server, prices={"fake-model": {"input": 3, "output": 15}})


@pytest.fixture
def builder(project, provider):
    return make_agent(project, provider=provider, model="fake-model")


@pytest.fixture
def endless_model(model_server):
    """A model that never stops and never repeats itself, and uses 2,000 tokens each time."""
    numbers = itertools.count()
    model_server.respond(lambda _: call("glob", pattern=f"{next(numbers)}*").but(output_tokens=2000))
    return model_server
