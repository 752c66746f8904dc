"""Landing 32 approved tasks, one of them bad, with a check that takes five seconds."""

import time

from tests.benchmarks import Figure
from tests.benchmarks.pipeline import OWN_FILE, add_agents, add_project, wait_until_all_land
from tests.system.instance import Instance

TASKS, CULPRIT, CHECK_SECONDS = 32, 20, 5


def measure(folder):
    with Instance(folder / "instance") as instance:
        instance.start()
        instance.patch("/api/policies/execution_limits", max_attempts=1)
        _, project = add_project(instance, folder, "slow", review="human")
        add_agents(instance, project, 8, runtime="command", command=f"grep -q Culprit && touch broken; {OWN_FILE}")
        titles = ["Culprit" if number == CULPRIT else f"Change {number}" for number in range(TASKS)]
        tasks = [instance.post("/api/tasks", project=project, title=title)["id"] for title in titles]
        instance.wait_for(lambda: len(instance.get("/api/tasks", status="in_review")["results"]) == TASKS)
        instance.patch(f"/api/projects/{project}", check_command=f"sleep {CHECK_SECONDS}; test ! -e broken")

        started = time.perf_counter()
        for task in tasks:
            instance.post(f"/api/tasks/{task}/approve")
        wait_until_all_land(instance, project)
        seconds = time.perf_counter() - started

        assert [task["title"] for task in instance.get("/api/tasks", status="failed")["results"]] == ["Culprit"]
        name = "32 approved tasks with a 5 s check, one bad, against 160 s of checking one at a time"
        yield Figure(name, TASKS * CHECK_SECONDS / seconds, "times as fast", 3, True)
