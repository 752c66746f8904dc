import pytest

from tests.agents.llm.asking import KINDS, endpoint_of


@pytest.fixture(params=KINDS)
def endpoint(request, model_server):
    return endpoint_of(model_server, request.param)
