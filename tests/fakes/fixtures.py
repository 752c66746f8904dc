import pytest

from tests.fakes.model_server import FakeModelServer


@pytest.fixture
def model_server():
    with FakeModelServer() as server:
        yield server
