"""Tasks for `command` agents and the built-in one, checked and reviewed. Some of them must never land."""

import math
import re
import subprocess
import tempfile
from collections import Counter

from tests.fakes.model_server import call
from tests.repositories import Repository

PRICES = {"input": 3, "output": 15}
# A `left` and its `right` each pass alone, so only the merge queue can keep them apart.
CHECK = """\
for file in broken-*; do test ! -e "$file" || exit 1; done
for file in left-*; do test ! -e "right-${file#left-}" || exit 1; done
"""
COMMAND = """\
file=$(sed -n 's/^# Task [0-9]*: Write //p')
for step in 1 2 3 4; do echo "step $step"; sleep 0.2; done
echo "$file" > "$file"
"""


def play_the_model(seen):
    if "verdict" in seen.tool_names:
        return call("verdict", approved=True, notes="Fine.").but(delay=0.05)
    if seen.tool_results:
        return call("submit", summary="Wrote it.").but(delay=0.05)
    file = re.search(r"# Task \d+: Write (\S+)", seen.text)[1]
    return call("shell", command=f"echo {file} > {file}").but(text="I will write it now.", delay=0.1)


class Tasks:
    """Of every twelve tasks one breaks the check alone, and two break it together."""

    def __init__(self, model_server, count):
        self._model = model_server
        special = {2: "broken", 5: "left", 6: "right"}
        self._files = [
            f"{special[number % 12]}-{number // 12}" if number % 12 in special else f"good-{number}"
            for number in range(count)
        ]
        self._added = 0

    def set_up(self, chaos):
        self._chaos, post = chaos, chaos.instance.post
        self._repository = Repository.create(chaos.instance.folder / "repo", {"check.sh": CHECK})
        self._model.respond(play_the_model)
        limits = {"max_daily_usd": 1000, "max_daily_runs_per_agent": 10_000, "max_attempts": 2}
        chaos.instance.patch("/api/policies/execution_limits", **limits)
        provider = post("/api/providers", **self._model.provider(), prices={"fake-model": PRICES})["id"]
        repo = str(self._repository.path)
        self._project = post("/api/projects", name="chaos", repo=repo, check_command="sh check.sh")["id"]
        member = {"projects": [self._project], "max_concurrent_runs": 4}
        built_in = {"provider": provider, "model": "fake-model", **member}
        post("/api/agents", name="Reviewer", role="reviewer", **built_in)
        self._authors = [
            post("/api/agents", name="Script", runtime="command", command=COMMAND, **member)["id"],
            post("/api/agents", name="Model", **built_in)["id"],
        ]

    def feed(self, share):
        wanted = math.ceil(len(self._files) * share)
        for number in range(self._added, wanted):
            author = self._authors[0] if number == self._added else self._chaos.random.choice(self._authors)
            task = {"project": self._project, "title": f"Write {self._files[number]}", "assignee": author}
            answer = self._chaos.post("/api/tasks", **task)
            assert answer.status_code == 201 or answer.json().get("gate") == "duplicate", answer.text
        self._added = wanted

    def unfinished(self):
        return self._chaos.query(
            "SELECT id, status, why_waiting FROM missions_task WHERE project_id = %s AND status <> 'blocked'"
            " AND finished_at IS NULL",
            self._project,
        )

    def verify(self):
        columns = "id, substr(title, 7), status, merged_commit, why_waiting"
        tasks = self._chaos.query(f"SELECT {columns} FROM missions_task WHERE project_id = %s", self._project)
        assert sorted(task[1] for task in tasks) == sorted(self._files)
        self._verify_outcomes(tasks)
        self._verify_landings({str(task[0]): task[3] for task in tasks if task[2] == "done"})
        assert set(self._repository.git("ls-files").split()) == {"check.sh", *(t[1] for t in tasks if t[2] == "done")}
        assert self._repository.git("status", "--porcelain") == ""
        self._verify_every_tip()
        ledger, billed = self._chaos.query("SELECT sum(usd) FROM agents_charge")[0][0], self._model.dollars(3, 15)
        assert ledger >= billed > 0
        print(f"{Counter(task[2] for task in tasks)}; the ledger has ${ledger:.2f}, the provider ${billed:.2f}")

    def _verify_outcomes(self, tasks):
        statuses = {file: status for _, file, status, _, _ in tasks}
        for task_id, file, status, _, why in tasks:
            kind, number = file.split("-")
            rival = {"left": f"right-{number}", "right": f"left-{number}"}.get(kind)
            must_fail = kind == "broken" or statuses.get(rival) == "done"
            assert status == ("failed" if must_fail else "done"), f"Task {task_id} ({file}) is {status}. {why}"

    def _verify_landings(self, merged_commits):
        log = self._repository.git("log", "--format=%(trailers:key=Task,valueonly,separator=) %H").splitlines()[:-1]
        assert sorted(tuple(line.split()) for line in log) == sorted(merged_commits.items())

    def _verify_every_tip(self):
        tips = self._repository.git("reflog", "--format=%H", "main").split()
        assert tips[0] == self._repository.tip()
        for tip in tips:
            with tempfile.TemporaryDirectory() as folder:
                script = 'git -C "$0" archive "$1" | tar -x && sh check.sh'
                assert subprocess.call(["sh", "-c", script, self._repository.path, tip], cwd=folder) == 0, tip
