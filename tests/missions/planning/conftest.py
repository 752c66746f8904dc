import pytest

from tests.factories import make_project


@pytest.fixture
def project(workers, repository):
    return make_project(repository)
