"""What every sandbox takes from this machine: paths to read, and the base of its environment."""

import functools
import os
import time
from dataclasses import dataclass
from pathlib import Path

from agents.sandbox.package_settings import list_named_paths, read_cargo_config, read_package_settings, read_proxies
from agents.sandbox.toolchains import add_toolchains, find_system
from missioncontrol.home import Home

INHERITED = ("LANG", "LC_ALL", "TZ", "USER", "LOGNAME", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")
UNATTENDED = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "SHELL": "/bin/sh",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # The git directory is read-only.
    "GIT_CONFIG_NOSYSTEM": "1",  # Under Landlock the file exists but cannot be read, which git treats as fatal.
}
FRESH_SECONDS = 60


@dataclass(frozen=True)
class Host:
    readable: list[Path]
    links: dict[str, str]
    env: dict[str, str]
    proxies: dict[str, str]
    cargo_config: str


def survey_host() -> Host:
    """Surveying takes longer than a small command does, so it is repeated only now and then."""
    return _survey(frozenset(os.environb.items()), time.monotonic() // FRESH_SECONDS)


@functools.lru_cache(maxsize=1)
def _survey(*_cache_key: object) -> Host:
    view = find_system()
    settings = read_package_settings()
    for path in list_named_paths(settings):
        view.add(path)
    toolchains = add_toolchains(view)
    view.hide(Home.current().path)
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return Host(
        readable=sorted(view.paths),
        links=view.outside_links(),
        env=UNATTENDED | inherited | settings | toolchains,
        proxies=read_proxies(),
        cargo_config=read_cargo_config(),
    )
