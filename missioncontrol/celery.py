"""The Celery app and its schedule. Imports no Django, so that the scheduler stays small."""

import logging.config
import time
from typing import Any

from celery import Celery, beat, bootsteps, signals

from missioncontrol import heartbeats
from missioncontrol.home import Home
from missioncontrol.logs import logging_config

# Job name: seconds between runs. Each is also sent when a worker becomes ready, since the scheduler keeps no state.
SCHEDULE = {
    "missions.jobs.sweep": 4,
    "agents.jobs.sync_vault": 8,
    "missions.jobs.keep_schedules": 15,
    "chat.jobs.sweep": 8,
    "ceo.jobs.keep_time": 30,
    "ceo.jobs.prune": 86_400,
    "missions.jobs.tidy": 3600,
    "missions.jobs.keep_house": 3600,
}
# The jobs that start waiting work.
DISPATCHERS = ["missions.jobs.dispatch"]


class Scheduler(beat.Scheduler):
    _next_heartbeat = 0.0

    def tick(self, *args: Any, **kwargs: Any) -> float:
        if time.monotonic() >= self._next_heartbeat:  # It ticks at least twice for every job.
            self._next_heartbeat = time.monotonic() + heartbeats.INTERVAL_SECONDS / 2
            heartbeats.record_heartbeat("scheduler")
        return super().tick(*args, **kwargs)


class WorkerHeartbeat(bootsteps.StartStopStep):
    """Beats by way of the event loop and the thread pool, so it falls silent when either of them stalls."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer: Any = None

    def start(self, consumer: Any) -> None:
        beat_once = (consumer.pool.executor.submit, (heartbeats.record_heartbeat, "worker"))
        consumer.timer.call_after(0, *beat_once)
        self.timer = consumer.timer.call_repeatedly(heartbeats.INTERVAL_SECONDS, *beat_once)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()

    shutdown = stop


app = Celery("missioncontrol")
app.conf.update(
    # Kombu has its own spelling for a unix socket.
    broker_url=Home.current().redis_url().replace("unix://", "redis+socket://", 1),
    # Senders fail at once when Redis is down. The worker has a loop of its own, which never gives up.
    # The sweep sends lost jobs again. Kombu's own attempt to, over a connection just lost, can end the worker.
    broker_transport_options={
        "max_retries": 0,
        "socket_timeout": 2,
        "socket_connect_timeout": 2,
        "ack_emulation": False,
    },
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_publish_retry=False,
    task_ignore_result=True,
    worker_pool="threads",
    beat_scheduler=f"{__name__}:Scheduler",
    beat_max_loop_interval=heartbeats.INTERVAL_SECONDS,
    beat_schedule={
        job: {"task": job, "schedule": seconds, "options": {"expires": seconds}} for job, seconds in SCHEDULE.items()
    },
)
app.steps["consumer"].add(WorkerHeartbeat)
app.autodiscover_tasks(related_name="jobs")


@signals.setup_logging.connect
def configure_logging(**_: object) -> None:
    logging.config.dictConfig(logging_config())


@signals.worker_ready.connect
def send_scheduled_jobs(**_: object) -> None:
    for job, seconds in SCHEDULE.items():
        app.send_task(job, expires=seconds)
