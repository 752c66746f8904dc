import sys
from dataclasses import replace
from pathlib import Path

import platformdirs
import pytest

from agents.sandbox import Sandbox, SandboxUnavailable, backend_name, process
from agents.sandbox.backends import BACKENDS


@pytest.fixture(params=BACKENDS)
def backend(request, monkeypatch):
    monkeypatch.setenv("MISSIONCONTROL_SANDBOX", request.param)
    try:
        return backend_name()
    except SandboxUnavailable as unavailable:
        pytest.skip(str(unavailable))


@pytest.fixture
def data_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MISSIONCONTROL_HOME", str(tmp_path / "data home"))
    (tmp_path / "data home/slot").mkdir(parents=True)
    return tmp_path / "data home"


@pytest.fixture
def sandbox(backend, data_home, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    return Sandbox(data_home / "slot", data_home / "private")


@pytest.fixture
def run(sandbox):
    return lambda command, **changes: replace(sandbox, **changes).run(command, timeout=60)


@pytest.fixture
def python(sandbox):
    return lambda code, **changes: replace(sandbox, **changes).run("exec python -S -", stdin=code, timeout=60)


@pytest.fixture
def operator_home(tmp_path, monkeypatch):
    """A made-up operator's home. The downloaded programs stay where they are."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(platformdirs.user_cache_path()))
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    for name in ("XDG_CONFIG_HOME", "CARGO_HOME", "PIP_INDEX_URL", "npm_config_registry", "NPM_CONFIG_REGISTRY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "operator").mkdir()
    return tmp_path / "operator"


@pytest.fixture
def pretend(monkeypatch):
    """Have the supervisors believe something else of the kernel, given as a statement about `landlock`."""
    server = process.ForkServer()

    def start(statement):
        prelude = f"from agents.sandbox import landlock; {statement}; serve()"
        monkeypatch.setattr(process, "SERVE", process.SERVE.replace("serve()", prelude))
        monkeypatch.setattr(process, "_server", server)

    yield start
    server.close()
