"""Linux namespaces, in which only the listed paths exist."""

import os
from pathlib import Path
from typing import NoReturn

from agents.sandbox import kernel, landlock, private_network, seccomp
from agents.sandbox.launch import Launch


def execute(launch: Launch) -> NoReturn:
    if launch.network_of:
        private_network.join(launch.network_of)
    kernel.forbid_new_privileges()
    seccomp.close_namespace_gaps()
    if launch.network:
        landlock.hide_abstract_sockets()
    # The command's environment travels in a file. On the command line any user could read its secrets, and as
    # bubblewrap's own environment a variable such as LD_PRELOAD would take effect outside the sandbox.
    options = os.memfd_create("options", 0)
    os.write(options, b"".join(os.fsencode(option) + b"\0" for option in _list_options(launch)))
    os.lseek(options, 0, os.SEEK_SET)
    os.execve(launch.bwrap, ["bwrap", "--args", str(options), "--", *launch.argv], {})


def _list_options(launch: Launch) -> list[str]:
    options = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent"]
    if launch.network or launch.network_of:
        options.append("--share-net")
    if launch.avoid_root:
        options += ["--uid", str(kernel.NOBODY), "--gid", str(kernel.NOBODY)]
    options += ["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/tmp"]
    if os.getuid() == 0:
        # Root needs no capability to change the kernel's settings through these files.
        options += ["--ro-bind", "/proc/sys", "/proc/sys"]
    for link, target in launch.links.items():
        options += ["--symlink", target, link]
    mounts = dict.fromkeys(launch.readable, "--ro-bind-try") | dict.fromkeys(launch.writable, "--bind")
    pointer = Path(launch.cwd, ".git")
    if pointer.is_file() and not pointer.is_symlink():
        mounts[str(pointer)] = "--ro-bind"
    for path in sorted(mounts):  # Parents first, so that the rule for the deeper path wins.
        options += [mounts[path], path, path]
    for name, value in {"TMPDIR": "/tmp", **launch.env}.items():
        options += ["--setenv", name, value]
    return [*options, "--remount-ro", "/", "--chdir", launch.cwd]
