import os
import plistlib
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from missioncontrol.cli import main


@pytest.fixture
def service_manager(tmp_path, monkeypatch):
    """Stand-ins for systemctl and loginctl, which note how they were called."""
    for name in ("systemctl", "loginctl"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "$HOME/calls"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f'{tmp_path}:/opt/100% "odd"/bin')
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("GH_TOKEN", "dummy")
    monkeypatch.setenv("UNRELATED", "value")
    return tmp_path


def test_the_command_starts_without_heavy_imports():
    program = "import sys, missioncontrol.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert {"django", "rich", "httpx", "celery", "psycopg"}.isdisjoint(loaded)


@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
def test_the_systemd_unit_carries_the_path_and_survives_logout(service_manager):
    assert CliRunner().invoke(main, ["service", "install", "--port", "4500"]).exit_code == 0

    file = service_manager / ".config/systemd/user/missioncontrol.service"
    unit = file.read_text()
    assert f'Environment="PATH={service_manager}:/opt/100%% \\"odd\\"/bin"\n' in unit
    assert '"up" "--port" "4500"\n' in unit
    assert "Restart=on-abnormal\n" in unit
    assert "ANTHROPIC_API_KEY=dummy" in unit and "GH_TOKEN=dummy" in unit and "UNRELATED" not in unit
    assert file.stat().st_mode & 0o777 == 0o600
    assert "loginctl enable-linger" in (service_manager / "calls").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
def test_a_step_that_the_service_manager_refuses_is_named(service_manager):
    (service_manager / "loginctl").write_text("#!/bin/sh\nexit 1\n")

    result = CliRunner().invoke(main, ["service", "install"])

    assert result.exit_code == 1
    assert "still needs: loginctl enable-linger" in result.output


def test_the_launchd_agent_carries_the_path(service_manager, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")

    assert CliRunner().invoke(main, ["service", "install"]).exit_code == 0

    agent = plistlib.loads((service_manager / "Library/LaunchAgents/local.missioncontrol.plist").read_bytes())
    assert agent["EnvironmentVariables"]["PATH"] == os.environ["PATH"]
    assert agent["KeepAlive"] == {"Crashed": True}
