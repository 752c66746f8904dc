import pytest
from django.conf import settings

from tests.factories import make_project


@pytest.fixture
def vault(db):
    return settings.HOME.vault


@pytest.fixture
def shop(db, repository):
    return make_project(repository, name="Shop")
