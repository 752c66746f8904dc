import fcntl
import os
import select
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.sandbox import process
from agents.sandbox.capture import Output
from missioncontrol.errors import Invalid
from missioncontrol.limits import cut

# Every process of the command holds the pipe open, whatever session it has moved to.
DAEMONS = "exec 3> alive; (setsid sleep 600 &); (trap '' TERM HUP; sleep 600) & echo started"
WORKER = """
import fcntl, pathlib, sys
from agents.sandbox import Sandbox
home = pathlib.Path(sys.argv[1])
lock = (home / "lock").open("w")
fcntl.flock(lock, fcntl.LOCK_EX)
sandbox = Sandbox(home / "slot", home / "private", lock_fd=lock.fileno(), enabled=sys.argv[3] == "True")
sandbox.run(sys.argv[2], timeout=600, on_output=lambda text: print(text, end="", flush=True))
"""


@pytest.fixture
def all_dead(sandbox):
    os.mkfifo(sandbox.worktree / "alive")
    with os.fdopen(os.open(sandbox.worktree / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        yield lambda: pipe.read() == b""


def test_output_is_merged_and_the_exit_code_kept(sandbox):
    result = sandbox.run("cat; echo err >&2; echo out > /dev/stdout; exit 3", stdin="é\n", timeout=60)

    assert (result.output, result.exit_code, result.ending, result.ok) == ("é\nerr\nout\n", 3, "exited", False)


def test_signals_have_their_usual_effects(run):
    assert run("yes | head -1").output == "y\n"
    assert run("kill -TERM $$").exit_code == 143


def test_binary_output_becomes_storable_text(run):
    assert run(r"printf 'a\000b\377c\303'").output == "a\ufffdb\ufffdc\ufffd"


def test_huge_output_keeps_both_ends_in_bounded_memory(run):
    tracemalloc.start()
    output = run("echo first; yes | head -c 30000000; echo last").output
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert output.startswith("first\n") and output.endswith("last\n") and "29,970,011 characters cut" in output
    assert peak < 5_000_000


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.integers(1, 9), st.integers(1, 20))
def test_output_is_the_same_wherever_the_chunks_break(text, size, limit):
    heard, data = [], text.encode()
    output = Output(limit, heard.append)

    for start in range(0, len(data), size):
        output.add(data[start : start + size])

    assert (output.finish(), "".join(heard)) == (cut(text, limit), text)


def test_a_large_input_arrives_whole_or_is_ignored_without_blocking(sandbox):
    assert sandbox.run("wc -c", stdin="x" * 3_000_000, timeout=60).output.strip() == "3000000"
    assert sandbox.run("sleep 0.1", stdin="x" * 3_000_000, timeout=60).ok


def test_a_command_that_cannot_start_says_why(run):
    assert "too long" in run("#" * 3_000_000).output
    with pytest.raises(Invalid, match="NUL"):
        run("true", env={"A": "b\0--bind"})


@pytest.mark.parametrize("enabled", [True, False])
def test_background_processes_are_dead_when_the_run_returns(run, all_dead, enabled):
    result = run(DAEMONS, enabled=enabled)

    assert (result.ok, result.output, all_dead()) == (True, "started\n", True)


def test_stopping_kills_everything_and_keeps_the_output(sandbox, all_dead):
    stop, alive = threading.Event(), []

    def on_output(_):
        alive.append(not all_dead())
        stop.set()

    result = sandbox.run(f"{DAEMONS}; sleep 600", timeout=60, stop=stop, on_output=on_output)

    assert (result.ending, result.output, alive, all_dead()) == ("stopped", "started\n", [True], True)


def test_a_failing_listener_leaves_nothing_running(sandbox, all_dead):
    with pytest.raises(ZeroDivisionError):
        sandbox.run(f"{DAEMONS}; sleep 600", timeout=60, on_output=lambda _: 1 / 0)

    assert all_dead()


def test_time_limits_end_a_chatty_command_and_a_silent_one(sandbox):
    assert sandbox.run("yes", timeout=0.2, idle_timeout=60).ending == "timeout"
    assert sandbox.run("exec >&- 2>&-; sleep 600", timeout=60, idle_timeout=0.2).ending == "idle"


@pytest.mark.parametrize("enabled", [True, False])
def test_a_killed_workers_lock_is_free_only_once_its_processes_are_dead(data_home, all_dead, enabled):
    unlock = "for fd in 3 4 5 6 7 8 9; do flock -u $fd; done 2>/dev/null"
    argv = [sys.executable, "-c", WORKER, data_home, f"{unlock}; {DAEMONS}; sleep 600", str(enabled)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as worker, (data_home / "lock").open("w") as lock:
        try:
            assert worker.stdout.readline() == b"started\n"
            assert not all_dead()
            with pytest.raises(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        finally:
            worker.kill()

        fcntl.flock(lock, fcntl.LOCK_EX)

        assert all_dead()


def test_the_lock_outlasts_the_callers_copy_and_is_free_after_the_run(sandbox, data_home):
    with (data_home / "lock").open("w") as mine, (data_home / "lock").open("w") as next_run:
        fcntl.flock(mine, fcntl.LOCK_EX)
        with replace(sandbox, lock_fd=mine.fileno()).spawn(["cat"]):
            mine.close()
            with pytest.raises(BlockingIOError):
                fcntl.flock(next_run, fcntl.LOCK_EX | fcntl.LOCK_NB)

        fcntl.flock(next_run, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_spawned_program_has_separate_pipes_and_outlives_the_thread_that_started_it(sandbox):
    spawning = sandbox.spawn(["sh", "-c", "echo ready; read line; echo $line >&2; exit 4"])
    with ThreadPoolExecutor(1) as pool:
        program = pool.submit(spawning.__enter__).result()
        assert program.stdout.readline() == b"ready\n"
    try:
        with pytest.raises(TimeoutError):
            program.wait(0.05)
        program.stdin.write(b"hello\n")

        assert select.select([program], [], [], 60)[0]
        assert (program.wait(), program.stderr.read(), program.kill()) == (4, b"hello\n", 4)
    finally:
        spawning.__exit__(None, None, None)


def test_commands_go_on_after_the_fork_server_dies(run):
    assert run("true").ok
    server, _ = process._server._running
    server.kill()
    server.wait()

    assert run("true").ok


def test_concurrent_commands_keep_their_own_output(run):
    with ThreadPoolExecutor(12) as pool:
        outputs = list(pool.map(lambda number: run(f"echo {number}").output, range(24)))

    assert outputs == [f"{number}\n" for number in range(24)]
