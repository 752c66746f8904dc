import pytest

from tests.scene import set_scene


@pytest.fixture
def scene(workers, repository):
    return set_scene(workers, repository)
