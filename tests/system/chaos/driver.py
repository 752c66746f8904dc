"""Kills and freezes the processes of a real instance while workloads use it. The seed fixes order and pauses."""

import contextlib
import random
import subprocess
import time
from typing import Protocol

import httpx
import psutil
import psycopg

from missioncontrol.launcher.supervisor import is_alive, kill_processes
from tests.system.instance import Instance, wait_for

FAULTS = ("worker", "web", "beat", "valkey", "postgres", "everything", "freeze")
LEASE_SECONDS = 4
PATIENCE_SECONDS = 240


class Workload(Protocol):
    def set_up(self, chaos):
        """Called once, on the healthy instance."""

    def feed(self, share):
        """Add work until this share of the whole, above 0 and up to 1, has been added. A fault follows."""

    def unfinished(self):
        """What is still to be waited for, in a form that explains a time-out. Empty when there is nothing."""

    def verify(self):
        """Assert the workload's promises. The instance is still running."""


class Chaos:
    """Use it in a `with`. Each of the `rounds` inflicts every fault once. `variables` go to the instance."""

    def __init__(self, folder, *, seed, rounds, **variables):
        self.random = random.Random(seed)
        self.instance = Instance(folder, MISSIONCONTROL_LEASE_SECONDS=str(LEASE_SECONDS), **variables)
        self._faults = [fault for _ in range(rounds) for fault in self.random.sample(FAULTS, len(FAULTS))]
        self._second_worker = None
        self._processes = set()
        self._taken_over = set()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stop_second_worker()
        self.instance.__exit__(*error)
        kill_processes(self._processes)
        if any(error):
            print(self.instance.logs())

    def run(self, *workloads: Workload):
        self.instance.start()
        for workload in workloads:
            workload.set_up(self)
        started = time.monotonic()
        for number, fault in enumerate(self._faults, 1):
            if fault == "freeze":
                self._start_second_worker()
            for workload in workloads:
                workload.feed(number / len(self._faults))
            print(f"{time.monotonic() - started:6.1f} s: {fault}", flush=True)
            self._inflict(fault, pause=self.random.uniform(0, 2))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while unfinished := [item for workload in workloads for item in workload.unfinished()]:
            assert time.monotonic() < deadline, f"Never finished: {unfinished}"
            time.sleep(0.3)
        print(
            f"{time.monotonic() - started:6.1f} s: finished",
            self.query("SELECT status, count(*) FROM agents_run GROUP BY 1"),
        )
        self._verify_runs()
        for workload in workloads:
            workload.verify()
        self._verify_shutdown()

    def query(self, sql, *parameters):
        """Rows from the instance's database, once it answers."""

        def attempt():
            url = self.instance.home.database_url()
            with contextlib.suppress(psycopg.OperationalError), psycopg.connect(url) as database:
                return [database.execute(sql, parameters).fetchall()]

        return wait_for(attempt)[0]

    def post(self, path, /, **body):
        """Send until the instance gives an answer. An earlier try may have got through, so the answer may be a 409."""

        def attempt():
            with contextlib.suppress(httpx.TransportError):
                response = self.instance.api.post(path, json=body)
                return [response] if response.status_code < 500 else None

        return wait_for(attempt, PATIENCE_SECONDS)[0]

    def _inflict(self, fault, pause):
        if fault == "freeze":
            return self._freeze()
        if fault in ("worker", "postgres", "everything"):  # Harm to an idle instance would prove little.
            self._wait_for_work()
        time.sleep(pause)
        self._note_processes()
        if fault == "everything":
            self.instance.kill()
            self.instance.start()
        else:
            kill_processes([self._find(fault)])

    def _find(self, part):
        return psutil.Process(wait_for(lambda: self.instance.pids().get(part)))

    def _wait_for_work(self):
        deadline = time.monotonic() + 10
        work = "SELECT 1 FROM agents_lease WHERE name <> 'telegram'"
        while not self.query(work) and time.monotonic() < deadline:
            time.sleep(0.05)

    def _freeze(self):
        """Stop whichever worker has a run until the other has declared it crashed, and then let it go on."""
        held = "SELECT pid, r.id FROM agents_run r JOIN agents_lease l ON l.id = lease_id WHERE status = 'running'"
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            workers = {worker.pid: worker for worker in (self._find("worker"), self._second_worker)}
            # A command goes on without its worker, which then wakes up to results that it must not act on.
            talking = self.query(
                f"{held} AND EXISTS (SELECT 1 FROM agents_transcriptentry WHERE run_id = r.id AND kind = 'output')"
            )
            if frozen := next((workers[pid] for pid, _ in talking if pid in workers), None):
                self._note_processes()
                frozen.suspend()
                try:
                    time.sleep(0.2)  # For a commit that was under way.
                    runs = [run for pid, run in self.query(held) if pid == frozen.pid]
                    live = "SELECT 1 FROM agents_run WHERE id = ANY(%s) AND status = 'running'"
                    wait_for(lambda live=live, runs=runs: not self.query(live, runs), PATIENCE_SECONDS)
                finally:
                    with contextlib.suppress(psutil.NoSuchProcess):  # The other kills one that stays frozen.
                        frozen.resume()
                self._taken_over.update(runs)
                if runs:
                    break
            time.sleep(0.05)
        time.sleep(1)  # Its chance to do damage.
        self._stop_second_worker()

    def _start_second_worker(self):
        with (self.instance.home.logs / "second-worker.log").open("a") as log:
            command, environment = [*self.instance.command, "worker"], self.instance.environment
            self._second_worker = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)

    def _stop_second_worker(self):
        if worker := self._second_worker:
            self._processes.update([worker, *worker.children(recursive=True)])
            self._second_worker = None
            worker.terminate()
            worker.wait(PATIENCE_SECONDS)

    def _note_processes(self):
        self._processes.update(self.instance.processes())

    def _verify_runs(self):
        assert self._taken_over, "No run was taken from a frozen worker."
        revived = "SELECT id, status FROM agents_run WHERE id = ANY(%s) AND status <> 'crashed'"
        assert not self.query(revived, list(self._taken_over)), "A thawed worker finished a run that it had lost."
        late = "SELECT r.id FROM agents_transcriptentry e JOIN agents_run r ON r.id = run_id"
        late += " WHERE e.created_at > r.finished_at"
        # Whoever closes a chat turn, after a crash too, ends its stream with this note.
        late += " AND e.text IS DISTINCT FROM (SELECT 'Turn ' || status || '.' FROM chat_turn WHERE run_id = r.id)"
        assert not self.query(late), "A run wrote to its transcript after it had ended."
        assert not self.query("SELECT id FROM agents_charge WHERE state = 'reserved'")
        assert not self.query("SELECT key FROM agents_budget WHERE usd_reserved <> 0 OR tokens_reserved <> 0")

    def _verify_shutdown(self):
        self._note_processes()
        assert self.instance.stop() == 0
        for log in self.instance.home.logs.glob("*worker.log"):
            assert "Unrecoverable error" not in log.read_text(), "A worker died of the harm done to another part."
        # The second way finds what was started and orphaned between two looks.
        strays = [
            process
            for process in psutil.process_iter(["cwd"])
            if (process.info["cwd"] or "").startswith(str(self.instance.home.path))
        ]
        wait_for(lambda: not any(map(is_alive, [*self._processes, *strays])), 10)
