"""Runs the product's Celery jobs in threads of the test process, when the test says so."""

import threading
import time

from django.db import connection

from agents.runs import leases
from missioncontrol.celery import app


class Workers:
    """Jobs pile up until `drain`, `until` or `start`. One that raises fails the test."""

    def __init__(self):
        self.pending = []
        self.errors = []
        self._threads = []
        self._lock = threading.RLock()
        self._started = False

    def send_task(self, name, args=(), **_):
        with self._lock:
            self.pending.append((name, tuple(args)))
            if self._started:
                self._launch_pending()

    def start(self):
        """From now on run each job as it arrives, as a worker would."""
        with self._lock:
            self._started = True
            self._launch_pending()

    def drain(self, timeout=60):
        """Run jobs until none is left."""
        self.until(lambda: not self.pending and not any(thread.is_alive() for thread in self._threads), timeout)

    def until(self, predicate, timeout=60, *, sweeping=False):
        """Run jobs until the predicate holds, and return its result. Jobs that are under way go on."""
        deadline, sweep_at = time.monotonic() + timeout, 0
        while True:
            with self._lock:
                assert not self.errors, self._raise()
                if result := predicate():
                    return result
                if sweeping and time.monotonic() > sweep_at:
                    sweep_at = time.monotonic() + 0.2
                    self.pending.append(("missions.jobs.sweep", ()))
                self._launch_pending()
            assert time.monotonic() < deadline, f"Still not so after {timeout} s"
            time.sleep(0.01)

    def run(self, name, *args):
        """Send a job, such as a sweep, and drain."""
        self.send_task(name, args)
        self.drain()

    def sweep(self):
        self.run("missions.jobs.sweep")

    def lose_jobs(self):
        """What emptying Redis does."""
        self.pending.clear()

    def shut_down(self):
        """Interrupt runs as a worker's shutdown does. Jobs can be run again afterwards."""
        self._started = False
        leases.interrupt_for_shutdown()
        for thread in list(self._threads):
            thread.join(30)
        leases._shutting_down.clear()

    def _raise(self):
        errors, self.errors = self.errors, []
        raise errors[0]

    def _launch_pending(self):
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        while self.pending:
            self._threads.append(threading.Thread(target=self._run, args=self.pending.pop(0), daemon=True))
            self._threads[-1].start()

    def _run(self, name, args):
        try:
            app.tasks[name].run(*args)
        except Exception as error:
            self.errors.append(error)
        finally:
            connection.close()
