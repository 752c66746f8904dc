"""Finds what commands need of the host: the system's own files, and the installations behind the operator's PATH."""

import os
from pathlib import Path

from agents.sandbox.view import View, list_folder

SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /nix/store /sys/devices/system/cpu /sys/fs/cgroup
    /System/Library /System/Cryptexes /Library/Developer /Library/Frameworks /Library/Java /Library/Apple
    /Applications/Xcode.app /private/var/db/timezone /private/var/select
""".split()  # noqa: SIM905
# Most of /etc is left out: it holds the host's keys and passwords, which are readable if the operator is root.
SETTINGS = """
    passwd group nsswitch.conf hosts resolv.conf gai.conf services protocols localtime timezone *-release debian_version
    ld.so.cache alternatives fonts ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem
    pki/tls/openssl.cnf pki/ca-trust ca-certificates/extracted crypto-policies java java-* maven/m2.conf maven/logging
    mime.types apache2/mime.types httpd/conf/mime.types python3* php R chromium chromium.d
""".split()  # noqa: SIM905

# Of the folder above a `bin`, only these are shown. The rest may be anything: ~/.cargo keeps its tokens there.
PARTS = ("bin", "sbin", "shims", "lib", "lib64", "libexec", "include", "share")
PARTS_BY_MARKER = {
    "pyvenv.cfg": ("pyvenv.cfg",),
    "versions": ("versions", "version", "plugins", "pyenv.d", "rbenv.d", "nodenv.d"),
    "installs": ("installs", "plugins"),  # asdf and mise
    "tools/image": ("tools",),  # Volta
    "conda-meta": ("conda-meta", "ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"),
    "Cellar": ("Cellar", "opt", "Frameworks", "etc/openssl@3/cert.pem", "etc/openssl@3/openssl.cnf"),
    "pkg/tool": ("pkg", "src", "go.env", "VERSION"),
    "bin/java": ("conf", "jmods", "jre", "release"),
    "bin/mvn": ("boot", "conf/logging"),
    "bin/nvcc": ("nvvm", "targets"),
}
# Version managers look under HOME, which the sandbox changes, unless told where they live.
MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
}


def find_system() -> View:
    view = View()
    for folder in SYSTEM:
        view.add(Path(folder))
    for pattern in SETTINGS:
        for path in Path("/etc").glob(pattern):
            view.add(path)
    return view


def add_toolchains(view: View) -> dict[str, str]:
    """Show the operator's toolchains, and return the variables that they need."""
    entries = dict.fromkeys(Path(entry) for entry in os.get_exec_path())
    folders = [entry for entry in entries if entry.is_absolute() and os.access(entry, os.R_OK | os.X_OK)]
    env = {"PATH": os.pathsep.join(map(str, folders))}
    for folder in folders:
        _add_installation(view, folder)
    for name in ("JAVA_HOME", "GOROOT"):
        if (root := Path(os.environ.get(name, ""))).is_absolute():
            _add_installation(view, root / "bin")
            env[name] = str(root)
    for folder in folders:
        if not folder.resolve().is_relative_to("/usr") or folder.is_relative_to("/usr/local"):
            _add_linked_programs(view, folder)
    for name, default in MANAGERS.items():
        root = Path(os.environ.get(name) or Path.home() / default)
        if any(folder.is_relative_to(root) for folder in folders):
            env[name] = str(root)
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    if any((folder / "rustup").exists() for folder in folders) and os.access(rustup, os.R_OK):
        view.add(rustup)
        env["RUSTUP_HOME"] = str(rustup)
    for prefix in {Path("/usr"), Path("/usr/local"), *(folder.parent for folder in folders)}:
        view.hide(prefix / "etc/npmrc")
    return env


def _add_installation(view: View, folder: Path) -> None:
    view.add(folder)
    prefix = folder.parent
    if folder.name not in ("bin", "sbin", "shims") or Path.home().resolve().is_relative_to(prefix.resolve()):
        return
    marked = [parts for marker, parts in PARTS_BY_MARKER.items() if os.access(prefix / marker, os.F_OK)]
    for part in set(PARTS).union(*marked):
        view.add(prefix / part)


def _add_linked_programs(view: View, folder: Path) -> None:
    """pipx, uv and virtual environments put symlinks on the PATH, to programs that are installed elsewhere."""
    for link in list_folder(folder):
        if not (link.is_symlink() and os.access(link, os.X_OK) and link.is_file()):
            continue
        target = link.resolve()
        if not view.covers(target) and target.parent.name == "bin":
            _add_installation(view, target.parent)
            if (python := target.parent / "python").is_symlink():
                _add_installation(view, python.resolve().parent)
                view.add(python)
        view.add(link)
