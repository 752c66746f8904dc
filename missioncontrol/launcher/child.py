"""One process that the launcher runs: its output goes to a log file, and it does not outlive the launcher."""

import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from missioncontrol.home import Home
from missioncontrol.logs import LogFile

LINE_BYTES = 64 * 1024


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str]
    stop_signal: signal.Signals = signal.SIGTERM
    kill_signal: signal.Signals = signal.SIGKILL
    seconds_to_stop: float = 5
    pass_fds: Sequence[int] = ()
    prepare: Callable[[], None] | None = None


class Child:
    def __init__(self, program: Program, home: Home) -> None:
        self.program = program
        self.log_path = home.logs / f"{program.name}.log"
        self.started = time.monotonic()
        self._last_words = ""
        if program.prepare:
            program.prepare()
        self.process = subprocess.Popen(
            program.command,
            env=program.environment,
            cwd=home.state,  # Python imports from the current folder, which may be a project with an `agents` package.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=program.pass_fds,
            start_new_session=True,  # Ctrl-C reaches the launcher alone, which stops its children in order.
        )
        # However the launcher dies, the kernel closes this pipe. Unlike a parent-death signal, that works on macOS too.
        self._tie = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -s {program.kill_signal.name.removeprefix('SIG')} {self.process.pid}"],
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.created = psutil.Process(self.process.pid).create_time()
        self._copier = threading.Thread(target=self._copy_output, daemon=True)
        self._copier.start()

    def has_ended(self) -> bool:
        if self.process.poll() is None:
            return False
        if self._tie.returncode is None:
            self._tie.kill()
            self._tie.communicate()
            self._copier.join(timeout=0.5)  # A process that it left behind may hold the pipe open.
        return True

    def explain_end(self) -> str:
        status = self.process.returncode
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        cause = f": {self._last_words}" if self._last_words and status != -signal.SIGKILL else ""
        return f"{self.program.name} {how}{cause} (see {self.log_path})"

    def stop(self) -> None:
        """Ask, then insist."""
        for request in (self.program.stop_signal, self.program.kill_signal, signal.SIGKILL):
            self.process.send_signal(request)
            self.process.send_signal(signal.SIGCONT)
            deadline = time.monotonic() + self.program.seconds_to_stop
            while time.monotonic() < deadline:
                if self.has_ended():
                    return
                time.sleep(0.01)

    def _copy_output(self) -> None:
        output = self.process.stdout
        assert output is not None
        log = LogFile(self.log_path)
        with output:
            while chunk := output.readline(LINE_BYTES):
                line = chunk.decode(errors="replace").rstrip()
                log.write(line)
                # PostgreSQL follows the cause of its end with routine lines.
                if line and " LOG: " not in line:
                    self._last_words = line.strip()[:500]
        log.close()
