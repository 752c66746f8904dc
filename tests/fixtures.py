import socket
import threading

import pytest
from django.conf import settings
from django.test import Client

from missioncontrol.celery import app
from tests.repositories import Repository


@pytest.fixture(scope="session")
def _jobs():
    app.loader.import_default_modules()


@pytest.fixture
def workers(db, _jobs, monkeypatch):
    from tests.workers import Workers

    workers = Workers()
    monkeypatch.setattr(app, "send_task", workers.send_task)
    yield workers
    workers.shut_down()
    assert not workers.errors


@pytest.fixture(scope="session")
def _web_server():
    import uvicorn

    from missioncontrol.asgi import application

    server = uvicorn.Server(uvicorn.Config(application, lifespan="off", ws="auto", log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture
def web(db, _web_server, monkeypatch):
    """The address of the web application, served from this process, which is where agents' programs are sent."""
    monkeypatch.setenv("MISSIONCONTROL_URL", _web_server)
    return _web_server


@pytest.fixture
def repository(tmp_path):
    """The operator's repository, whose `check.sh` passes while no file called `broken` exists."""
    return Repository.create(tmp_path / "repo", {"README.md": "Hello\n", "check.sh": "test ! -e broken\n"})


class Api:
    """The REST API, in this process. `get`, `post` and `patch` insist on success and return the JSON."""

    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})

    def using(self, token):
        return Api(token)

    def send(self, method, path, /, **body):
        """The response, whatever its status."""
        return getattr(self.client, method.lower())(path, body, content_type="application/json")

    def get(self, path, /, **query):
        return self._json(self.client.get(path, query))

    def post(self, path, /, **body):
        return self._json(self.send("post", path, **body))

    def patch(self, path, /, **body):
        return self._json(self.send("patch", path, **body))

    def _json(self, response):
        assert response.status_code < 300, response.content
        return response.json()


@pytest.fixture
def api(db):
    return Api(settings.HOME.operator_token())


@pytest.fixture
def dashboard(db):
    """A client that is signed in as the operator."""
    from agents.access.login import operator_account

    client = Client(headers={"Host": "localhost"})
    client.force_login(operator_account())
    return client
