"""A real `missioncontrol up`, on a free port, in a data home and an environment of its own."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil

from missioncontrol.home import Home
from missioncontrol.launcher.supervisor import is_alive, kill_processes, recorded_children
from tests.environment import clean_environment

COMMAND = [sys.executable, "-m", "missioncontrol"]


def wait_for(predicate, timeout=60):
    """Return the predicate's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"Still {result!r} after {timeout} s"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Instance:
    """Use it in a `with`, which stops it. `variables` are added to its environment."""

    wait_for = staticmethod(wait_for)
    verb = "up"

    def __init__(self, folder, **variables):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.environment = clean_environment(self.folder) | variables
        self.home = Home(Path(self.environment["MISSIONCONTROL_HOME"]).resolve())
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {self.home.operator_token()}"}
        self.api = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        self.launcher = None
        self.command = list(COMMAND)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.api.close()
        shutil.rmtree(self.home.sockets, ignore_errors=True)

    def launch(self, *options):
        """Start without waiting."""
        with (self.folder / "output").open("w") as output:
            self.launcher = subprocess.Popen(
                [*self.command, self.verb, "--port", str(self.port), *options],
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def start(self, *options):
        """Start, and wait until work can run."""
        self.launch(*options)
        wait_for(lambda: "is running at" in self.output() or self.launcher.poll() is not None, timeout=150)
        assert self.launcher.poll() is None, f"{self.output()}\n{self.logs()}"
        return self

    def stop(self):
        """Stop as a service manager would, and return the exit status."""
        if not self.launcher:
            return None
        self.launcher.terminate()
        try:
            return self.launcher.wait(timeout=90)
        finally:
            self.launcher.kill()

    def kill(self):
        """`kill -9` the launcher and every process under it."""
        kill_processes(self.processes())
        self.launcher.wait()

    def processes(self):
        """The launcher and every process under it."""
        launcher = psutil.Process(self.launcher.pid)
        return [process for process in [launcher, *launcher.children(recursive=True)] if is_alive(process)]

    def pids(self):
        """The living parts: launcher, postgres, valkey, web, beat, worker and flower."""
        pids = {name: process.pid for name, process in recorded_children(self.home).items()}
        return pids | ({"launcher": self.launcher.pid} if self.launcher and self.launcher.poll() is None else {})

    def is_healthy(self):
        try:
            return self.api.get("/health").status_code == 200
        except httpx.TransportError:
            return False

    def output(self):
        """What the latest launcher has printed."""
        return (self.folder / "output").read_text()

    def logs(self):
        return "\n".join(f"--- {log.name}\n{log.read_text()[-8000:]}" for log in sorted(self.home.logs.glob("*.log")))

    def cli(self, *arguments, check=True, **options):
        """Run a `missioncontrol` command against this instance, and return the completed process."""
        options = {"env": self.environment, "cwd": self.folder, "timeout": 150} | options
        result = subprocess.run([*self.command, *map(str, arguments)], capture_output=True, text=True, **options)
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def python(self, code):
        """Run code with Django set up on this instance's servers, and return what it prints."""
        manage = Path(__file__).parents[2] / "manage.py"
        command = [sys.executable, manage, "shell", "--no-imports", "-c", f"exec({code!r}, {{}})"]
        return subprocess.run(command, env=self.environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    @contextlib.contextmanager
    def browser(self):
        """An HTTP client that is signed in to the dashboard."""
        with httpx.Client(base_url=self.url, timeout=60, trust_env=False) as client:
            client.get(self.post("/api/login-links")["url"])
            yield client

    def get(self, path, /, **query):
        return self._request("GET", path, params=query or None)

    def post(self, path, /, **json):
        return self._request("POST", path, json=json)

    def patch(self, path, /, **json):
        return self._request("PATCH", path, json=json)

    def _request(self, method, path, **options):
        response = self.api.request(method, path, **options)
        assert response.is_success, f"{method} {path} answered {response.status_code}: {response.text}"
        return response.json()
