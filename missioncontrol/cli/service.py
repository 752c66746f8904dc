"""Run the instance under the system's service manager."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import platformdirs
import typer

from missioncontrol.cli.instance import Port
from missioncontrol.home import DEFAULT_PORT, Home

CARRIED_PREFIXES = ("MISSIONCONTROL_", "ANTHROPIC_", "OPENAI_", "OLLAMA_", "TELEGRAM_", "SSL_CERT_")
CARRIED_NAMES = {
    *("PATH", "LANG", "TZ", "XDG_CACHE_HOME", "DATABASE_URL", "REDIS_URL"),
    *("GH_TOKEN", "GITHUB_TOKEN", "GITHUB_API_URL"),
}
ONLY_FOR_CLIENTS = {"MISSIONCONTROL_URL", "MISSIONCONTROL_TOKEN"}
LAUNCHD_LABEL = "local.missioncontrol"
SYSTEMD_UNIT = """\
[Unit]
Description=Mission Control

[Service]
ExecStart={command}
{environment}
# Restart after a kill or a crash. An exit with a status is a failed start, which would only fail again.
Restart=on-abnormal
RestartSec=2
# The launcher stops its children in order, and one agent's command running out of memory stops nothing else.
KillMode=mixed
OOMPolicy=continue
TimeoutStopSec=90

[Install]
WantedBy=default.target
"""

commands = typer.Typer(help="Keep Mission Control running in the background.", no_args_is_help=True)


@commands.command()
def install(port: Port = DEFAULT_PORT) -> None:
    """Write a systemd user unit or a launchd agent that runs `missioncontrol up` with this shell's PATH and keys."""
    home = Home.current()
    command = [sys.executable, "-P", "-m", "missioncontrol", "up", "--port", str(port)]
    environment = {
        name: value
        for name, value in sorted(os.environ.items())
        if (name in CARRIED_NAMES or name.startswith(CARRIED_PREFIXES)) and name not in ONLY_FOR_CLIENTS
    } | {"MISSIONCONTROL_HOME": str(home.path)}
    if sys.platform == "darwin":
        file = Path.home() / "Library" / "LaunchAgents" / f"{LAUNCHD_LABEL}.plist"
        _write_privately(file, describe_launchd_agent(command, environment, home.logs / "launcher.log"))
        steps, start = [], shlex.join(["launchctl", "bootstrap", f"user/{os.getuid()}", str(file)])
    else:
        file = platformdirs.user_config_path("systemd") / "user" / "missioncontrol.service"
        _write_privately(file, describe_systemd_unit(command, environment))
        steps = ["systemctl --user daemon-reload", "systemctl --user enable missioncontrol", "loginctl enable-linger"]
        start = "systemctl --user restart missioncontrol"
    print(f"Wrote {file}, which only you can read. It carries {', '.join(environment)}.")
    if failed := [step for step in steps if subprocess.run(["/bin/sh", "-c", step]).returncode]:
        sys.exit(f"To start at boot and survive logout, the service still needs: {' && '.join(failed)}")
    print(f"Stop any `missioncontrol up` of your own, then start the service with: {start}")


def describe_systemd_unit(command: list[str], environment: dict[str, str]) -> str:
    return SYSTEMD_UNIT.format(
        command=" ".join(_quote_for_systemd(word) for word in command),
        environment="\n".join(
            f"Environment={_quote_for_systemd(f'{name}={value}')}" for name, value in environment.items()
        ),
    )


def describe_launchd_agent(command: list[str], environment: dict[str, str], log: Path) -> str:
    import plistlib

    agent = {
        "Label": LAUNCHD_LABEL,
        "ProgramArguments": command,
        "EnvironmentVariables": environment,
        "RunAtLoad": True,
        "KeepAlive": {"Crashed": True},  # Not after a failed start, which would only fail again.
        "LimitLoadToSessionType": "Background",  # The one kind of session that outlives logout.
        "ExitTimeOut": 90,
        "StandardOutPath": str(log),
        "StandardErrorPath": str(log),
    }
    return plistlib.dumps(agent).decode()


def _quote_for_systemd(text: str) -> str:
    return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"})) + '"'


def _write_privately(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(mode=0o600)
    file.chmod(0o600)
    file.write_text(text)
