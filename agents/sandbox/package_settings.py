"""The operator's package mirrors, certificates and proxies, without their credentials.

The configuration files themselves hold tokens, so they stay hidden and only known settings are carried over.
"""

import configparser
import json
import os
import re
import secrets
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

PIP_KEYS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert", "constraint", "timeout")
NPM_KEYS = re.compile(r"(@[\w.-]+:)?registry|cafile|strict-ssl|nodedir|omit-lockfile-registry-resolved|ignore-scripts")
VARIABLES = re.compile(
    r"SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|(GIT_SSL|CARGO_HTTP)_CAINFO|NIX_SSL_CERT_FILE"
    r"|PIP_((EXTRA_)?INDEX_URL|FIND_LINKS|NO_INDEX|TRUSTED_HOST|CERT|CONSTRAINT|(DEFAULT_)?TIMEOUT)"
    r"|UV_((EXTRA_)?INDEX_URL|(DEFAULT_)?INDEX|FIND_LINKS|NATIVE_TLS|SYSTEM_CERTS)"
    r"|(?i:npm_config_(registry|cafile))|COREPACK_NPM_REGISTRY|YARN_(NPM_REGISTRY_SERVER|REGISTRY)"
    r"|CARGO_REGISTRIES_\w+_INDEX|GO(PROXY|SUMDB|PRIVATE|NOSUMDB|NOPROXY)"
)
PROXIES = re.compile(r"(?i)(https?|all|no)_proxy")
CARGO_KEYS = {"source": ("replace-with", "registry"), "registries": ("index",)}


def read_package_settings() -> dict[str, str]:
    settings = _read_pip_files() | _read_npm_files()
    for name, value in os.environ.items():
        if VARIABLES.fullmatch(name):
            settings[name.lower() if name.startswith("NPM_") else name] = value
    return {name: remove_credentials(value) for name, value in settings.items()}


def list_named_paths(settings: dict[str, str]) -> Iterator[Path]:
    """The certificates, folders of wheels and local indexes that the settings point to."""
    for value in settings.values():
        for word in (value, *value.split()):
            if (path := Path(word.removeprefix("file://"))).is_absolute():
                yield path
                if path.name == "simple":  # Such an index links to files that lie beside it.
                    yield from (path.with_name("packages"), path.with_name("files"))


def read_proxies() -> dict[str, str]:
    return {
        name: remove_credentials(value if "://" in value else value.rpartition("@")[2])
        for name, value in os.environ.items()
        if PROXIES.fullmatch(name)
    }


def remove_credentials(text: str) -> str:
    """Strip the user, password and query from each URL.

    The address stays, so that a private index refuses the request instead of a public one answering in its place.
    """
    anonymous = re.sub(r"(?<=://)(?:(?!://)\S)*(?<!/)@", "", text)
    return re.sub(r"(?<=://)([^\s?]*)\?\S*", r"\1", anonymous)


def read_cargo_config() -> str:
    """Cargo takes mirrors from a file only, so this is the text of one."""
    file = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml"
    try:
        config = tomllib.loads(_read(file))
    except tomllib.TOMLDecodeError:
        return ""
    return "".join(
        f"{table}.{json.dumps(name)}.{key} = {json.dumps(remove_credentials(entry[key]))}\n"
        for table, keys in CARGO_KEYS.items()
        for name, entry in config.get(table, {}).items()
        for key in keys
        if key in entry
    )


def write_cargo_config(home: Path, text: str) -> None:
    """Earlier commands could write to `home`, so no symlink in it is followed, and nothing there is opened to write."""
    with ExitStack() as stack, suppress(FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError):
        (home / ".cargo").mkdir(exist_ok=True)
        folder = os.open(home / ".cargo", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        stack.callback(os.close, folder)
        draft = f"config-{secrets.token_hex(8)}"
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "w") as stream:
            stream.write(text)
        os.replace(draft, "config.toml", src_dir_fd=folder, dst_dir_fd=folder)


def _read_pip_files() -> dict[str, str]:
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", user / "pip/pip.conf"]
    parser = configparser.RawConfigParser(strict=False)
    for file in [*files, Path(os.environ.get("PIP_CONFIG_FILE", os.devnull))]:
        with suppress(configparser.Error):  # One tool's broken file must not stop every command.
            parser.read_string(_read(file))
    return {
        f"PIP_{key.upper().replace('-', '_')}": " ".join(value.split())
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
        if key.replace("_", "-") in PIP_KEYS
    }


def _read_npm_files() -> dict[str, str]:
    settings = {}
    for file in (Path("/etc/npmrc"), Path("/usr/etc/npmrc"), Path("/usr/local/etc/npmrc"), Path.home() / ".npmrc"):
        for line in _read(file).splitlines():
            key, _, value = (part.strip() for part in line.partition("="))
            if NPM_KEYS.fullmatch(key):
                settings[f"npm_config_{key if key.startswith('@') else key.replace('-', '_')}"] = value.strip("\"'")
    return settings


def _read(file: Path) -> str:
    return file.read_text(errors="replace") if os.access(file, os.R_OK) else ""
