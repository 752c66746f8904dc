import pytest
from django.test import Client

from agents.access.login import operator_account


@pytest.fixture
def browser(db):
    """The operator, signed in."""
    client = Client(headers={"Host": "localhost"})
    client.force_login(operator_account())
    return client
