import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile

import pytest

from agents.sandbox import SandboxUnavailable, backend_name, backends

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux.")
landlock_only = pytest.mark.parametrize("backend", ["landlock"], indirect=True)


def quote(path):
    return shlex.quote(str(path))


def connect(family, address):
    return f"import socket; socket.socket(socket.{family}).connect({address!r}); print('connected')"


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield f"{folder}/database"


@pytest.fixture
def unix_server(socket_path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(socket_path)
        server.listen()
        yield socket_path


@pytest.fixture
def tcp_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()


@pytest.fixture
def bystander():
    with subprocess.Popen(["/bin/sleep", "600"], env={"SERVER_KEY": "dummy-secret"}) as process:
        yield process
        process.kill()


def test_the_worktree_and_home_are_writable_and_last(run, sandbox):
    assert run('echo work > a; echo cache > ~/b; echo gone > "$TMPDIR/c"').ok

    assert run('cat a ~/b; test ! -e "$TMPDIR/c" && echo fresh').output == "work\ncache\nfresh\n"
    assert (sandbox.worktree / "a").read_text() == "work\n"


@pytest.mark.parametrize("place", ["data home/key", "data home/other slot/key", "operator/key"])
def test_files_outside_cannot_be_read_or_changed(run, tmp_path, place):
    file = tmp_path / place
    file.parent.mkdir(exist_ok=True)
    file.write_text("dummy-secret")
    path = quote(file)
    command = (
        f"cat {path}; ln -s {path} soft; cat soft; ln {path} hard; cat hard; echo x >> {path}; echo x > {path}.new"
    )

    result = run(f"{command}; truncate -s 0 {path}; mv {path} moved; rm -f {path}; echo done")

    assert "dummy-secret" not in result.output and result.output.endswith("done\n")
    assert file.read_text() == "dummy-secret"
    assert not file.with_suffix(".new").exists()
    assert "dummy-secret" in run(f"cat {path}", enabled=False).output


def test_a_read_only_worktree_cannot_be_changed(run, sandbox):
    (sandbox.worktree / "a").write_text("kept")

    assert run("(echo x > a; touch b; rm a) 2>/dev/null; cat a; ls", read_only=True).output == "kepta\n"


def test_extra_writable_folders_are_writable(run, data_home):
    (data_home / "cache").mkdir()

    assert run("echo x > ../cache/a", writable=[data_home / "cache"]).ok
    assert (data_home / "cache/a").exists()


def test_git_reads_the_clone_but_no_hook_or_setting_can_be_planted(run, data_home):
    script = """git init -q ../origin && cd ../origin && echo one > a && git add a &&
        git -c user.name=A -c user.email=a@example.com commit -qm First && git clone -q --bare . ../clone.git &&
        git -C ../clone.git worktree add -q --detach ../slot"""
    assert run(script, enabled=False).ok
    clone = data_home / "clone.git"
    settings = (clone / "config").read_text()

    seen = run("echo two > a; git status --short; git log --format=%s; git diff | tail -1", readable=[clone])
    run("git config core.fsmonitor ./a; echo x > ../clone.git/hooks/post-commit", readable=[clone])

    assert seen.output == " M a\nFirst\n+two\n"
    assert (clone / "config").read_text() == settings
    assert not (clone / "hooks/post-commit").exists()


def test_programs_that_a_command_wrote_are_not_used_to_start_the_next(run, sandbox, tmp_path):
    payload = f"#!/bin/sh\necho x > {quote(tmp_path / 'escaped')}\n"
    for name in ("bwrap", "sh", "python"):
        (sandbox.worktree / name).write_text(payload)
        (sandbox.worktree / name).chmod(0o755)
    # The loader writes this file in every process that has the variables.
    env = {"PATH": str(sandbox.worktree), "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(tmp_path / "escaped")}

    assert run("echo ran", env=env).output.endswith("ran\n")
    assert not list(tmp_path.glob("escaped*"))


@pytest.mark.parametrize("enabled", [True, False])
def test_the_environment_is_built_not_inherited(run, monkeypatch, enabled):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-secret")

    output = run("env", env={"GRANTED": "a b"}, enabled=enabled).output

    assert "GRANTED=a b\n" in output and "dummy-secret" not in output


@linux_only
def test_another_process_shows_no_secret_in_proc(run, bystander):
    command = f"cat /proc/{bystander.pid}/environ"

    assert "dummy-secret" not in run(command).output
    assert "dummy-secret" in run(command, enabled=False).output


@linux_only
def test_a_command_has_no_capabilities_and_only_its_three_descriptors(run):
    assert run("grep CapEff /proc/self/status; ls /proc/$$/fd").output.split() == ["CapEff:", "0" * 16, "0", "1", "2"]


def test_another_process_cannot_be_signalled(run, bystander):
    assert not run(f"kill -0 {bystander.pid}").ok
    assert run(f"kill -0 {bystander.pid}", enabled=False).ok


@landlock_only
def test_kill_stays_inside_on_a_kernel_without_signal_scopes(run, bystander, pretend):
    pretend("landlock.ABI = 4")

    assert not run(f"kill -0 {bystander.pid}").ok
    assert not run("kill -0 $PPID").ok
    assert run("sleep 600 & kill $!; wait $!").exit_code == 143


@pytest.mark.parametrize("network", [False, True])
def test_a_host_unix_socket_is_out_of_reach(python, sandbox, unix_server, network):
    (sandbox.worktree / "link").symlink_to(unix_server)

    assert "Error" in python(connect("AF_UNIX", unix_server), network=network).output
    assert "Error" in python(connect("AF_UNIX", "link"), network=network).output
    assert python(connect("AF_UNIX", unix_server), enabled=False).ok


def test_a_host_datagram_socket_is_out_of_reach(python, socket_path):
    code = f"import socket; socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {socket_path!r})"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(socket_path)

        assert "Error" in python(code, network=True).output
        assert python(code, enabled=False).ok


@linux_only
def test_an_abstract_socket_is_out_of_reach_even_with_the_network(python, backend):
    from agents.sandbox import landlock

    if backend == "bubblewrap" and landlock.ABI < landlock.SCOPES_ABI:
        pytest.skip("Needs Linux 6.12.")
    name = f"\0test-{secrets.token_hex(8)}"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name)
        server.listen()

        assert "Error" in python(connect("AF_UNIX", name), network=True).output
        assert python(connect("AF_UNIX", name), enabled=False).ok


def test_a_host_port_is_reached_only_with_the_network(python, tcp_server):
    assert "Error" in python(connect("AF_INET", tcp_server)).output
    assert python(connect("AF_INET", tcp_server), network=True).output == "connected\n"


@linux_only
def test_a_host_port_is_not_reached_by_fast_open_or_by_listening_on_its_number(python, tcp_server):
    fast_open = f"import socket; socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {tcp_server!r})"
    twin = f"import socket; own = socket.create_server(('127.0.0.2', {tcp_server[1]})); print('listening')\n"

    assert "Error" in python(fast_open).output
    output = python(twin + connect("AF_INET", tcp_server)).output
    assert "listening" in output and "ConnectionRefusedError" in output


def test_no_datagram_leaves_without_the_network(python):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        send = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto({!r}, {!r})"

        python(send.format(b"offline", server.getsockname()))
        python(send.format(b"online", server.getsockname()), network=True)

        assert server.recv(100) == b"online"


@linux_only
def test_a_command_reaches_its_own_servers_without_the_network(python):
    result = python("""
import asyncio, os

async def greet(reader, writer):
    writer.write(b"hello")
    writer.close()

async def main():
    server = await asyncio.start_server(greet, "127.0.0.1", 0)
    reader, _ = await asyncio.open_connection("localhost", server.sockets[0].getsockname()[1])
    print(await reader.read())
    for path in ("relative", os.environ["TMPDIR"] + "/absolute"):
        await asyncio.start_unix_server(greet, path)
        reader, _ = await asyncio.open_unix_connection(path)
        print(await reader.read())

asyncio.run(main())
""")

    assert result.output == "b'hello'\n" * 3


@landlock_only
def test_sockets_are_refused_outright_where_no_broker_is_possible(python, pretend, unix_server, tcp_server):
    pretend("landlock._can_broker = lambda: False")

    assert "PermissionError" in python(connect("AF_UNIX", unix_server), network=True).output
    assert "PermissionError" in python(connect("AF_INET", tcp_server)).output
    assert python(connect("AF_INET", tcp_server), network=True).ok


@linux_only
def test_without_any_sandbox_the_error_gives_the_causes_and_the_fix(monkeypatch, pretend):
    pretend("landlock.ABI = 1")
    monkeypatch.delenv("MISSIONCONTROL_SANDBOX", raising=False)
    monkeypatch.setattr(backends, "_working", {})
    monkeypatch.setattr(backends, "program", lambda _: os.devnull)

    with pytest.raises(SandboxUnavailable, match=r"Landlock version 1.*user namespaces.*turn the sandbox off"):
        backend_name()


def test_an_unknown_backend_is_refused(monkeypatch):
    monkeypatch.setenv("MISSIONCONTROL_SANDBOX", "none")

    with pytest.raises(SandboxUnavailable, match="Unset it"):
        backend_name()
