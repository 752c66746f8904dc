import pytest

from tests.system.instance import Instance


@pytest.fixture
def new_instance(tmp_path):
    """An instance that has never been started."""
    with Instance(tmp_path / "instance") as instance:
        yield instance
        print(instance.logs())  # pytest shows this when the test has failed.


@pytest.fixture
def instance(new_instance):
    """A running instance for one test."""
    return new_instance.start()


@pytest.fixture(scope="module")
def shared_instance(tmp_path_factory):
    """A running instance for all the tests of a module. Leave it healthy."""
    with Instance(tmp_path_factory.mktemp("instance")) as instance:
        yield instance.start()
