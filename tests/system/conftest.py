import pytest

from tests.system.instance import Instance


def pytest_addoption(parser):
    parser.addoption("--chaos-tasks", type=int, default=21, help="Tasks in the chaos run. More tasks, more faults.")
    parser.addoption("--chaos-seed", type=int, default=1, help="Fixes the chaos run's faults and pauses.")


pytest.register_assert_rewrite("tests.system.chaos")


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
