"""Two workers with no folder in common but a bare remote, on external servers."""

import subprocess

import psutil
import psycopg
import pytest

from missioncontrol.launcher.supervisor import kill_processes
from tests.environment import clean_environment
from tests.repositories import Repository
from tests.system.debian_servers import debian_servers
from tests.system.instance import COMMAND, Instance, wait_for

# On the host that is about to be lost, it never gets further than its first edit.
AUTHOR = """
echo "begun in attempt $MISSIONCONTROL_ATTEMPT" >> "task-$MISSIONCONTROL_TASK_ID"
case "$PWD" in */doomed/*) sleep 600;; esac
"""
REVIEWER = """test -e "task-$MISSIONCONTROL_TASK_ID" && curl -sf -H "Authorization: Bearer $MISSIONCONTROL_TOKEN" \
"$MISSIONCONTROL_URL/api/operations/verdict" -d '{"approved": true}'"""


@pytest.fixture(scope="module")
def shared():
    with debian_servers() as servers:
        timing = {"MISSIONCONTROL_LEASE_SECONDS": "4", "MISSIONCONTROL_SNAPSHOT_SECONDS": "1"}
        yield servers | timing | {"MISSIONCONTROL_SECRET_KEY": "a key for tests"}


@pytest.fixture(scope="module")
def main(shared, tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("main"), **shared) as instance:
        yield instance.start()


@pytest.fixture
def query(shared):
    with psycopg.connect(shared["DATABASE_URL"], autocommit=True) as database:
        yield lambda statement: [row[0] for row in database.execute(statement)]


@pytest.fixture
def join(main, shared, tmp_path):
    """Starts a worker in a data home of its own."""
    workers = []

    def start(name, **changes):
        (tmp_path / name).mkdir()
        environment = clean_environment(tmp_path / name) | shared | {"MISSIONCONTROL_URL": main.url} | changes
        with (tmp_path / name / "output").open("w") as output:
            workers.append(subprocess.Popen([*COMMAND, "worker"], env=environment, stdout=output, stderr=output))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
        worker.wait()
    print(main.logs(), *(file.read_text() for file in tmp_path.glob("*/output")))


def test_every_task_lands_once_when_one_of_two_hosts_is_lost_for_good(main, join, query, repository, tmp_path):
    doomed = join("doomed")
    repository.git("clone", "--quiet", "--bare", ".", str(tmp_path / "remote.git"))
    remote = Repository(tmp_path / "remote.git")
    critic = main.post("/api/agents", name="critic", runtime="command", command=REVIEWER, max_concurrent_runs=2)["id"]
    fields = {"repo": f"file://{remote.path}", "check_command": "sh check.sh", "reviewer": critic}
    project = main.post("/api/projects", name="shared", **fields)["id"]
    main.post(
        "/api/agents", name="author", runtime="command", command=AUTHOR, projects=[project], max_concurrent_runs=8
    )
    wait_for(lambda: len(query("SELECT key FROM agents_host")) == 2)
    away = "FROM missions_attempt JOIN agents_host ON host = key AND NOT main"
    tasks = []

    def add_task():
        tasks.append(main.post("/api/tasks", project=project, title=f"Change {len(tasks)}", force=True)["id"])
        wait_for(lambda: query(f"SELECT 1 FROM missions_attempt WHERE task_id = {tasks[-1]} AND host <> ''"))
        return len(tasks) >= 4 and query(f"SELECT 1 {away}")

    wait_for(add_task)
    stranded = query(f"SELECT task_id {away}")
    wait_for(lambda: all(query(f"SELECT commit <> '' {away}")))

    worker = psutil.Process(doomed.pid)
    kill_processes([worker, *worker.children(recursive=True)])
    wait_for(lambda: set(query("SELECT status FROM missions_task")) == {"done"}, timeout=120)

    assert sorted(remote.log()) == sorted(["Start", *(f"Change {number}" for number in range(len(tasks)))])
    for task in stranded:
        assert remote.read(f"task-{task}").startswith("begun in attempt 1\nbegun in attempt 2\n")
    assert set(query("SELECT failures FROM missions_task")) == {0}
    wait_for(lambda: not query("SELECT 1 FROM missions_bundlepart"))


def test_a_worker_that_does_not_fit_is_refused_with_the_fix(join, query, tmp_path):
    def refusal(name, worker):
        assert worker.wait(timeout=60) == 1
        return (tmp_path / name / "output").read_text()

    wrong, missing = join("wrong", MISSIONCONTROL_SECRET_KEY="another"), join("missing", MISSIONCONTROL_SECRET_KEY="")
    assert "is not this instance's key. Set it to" in refusal("wrong", wrong)
    assert "Set MISSIONCONTROL_SECRET_KEY to the main host's" in refusal("missing", missing)

    query("INSERT INTO django_migrations (app, name, applied) VALUES ('agents', 'future', now()) RETURNING id")
    try:
        assert "Install the main host's version here" in refusal("old", join("old"))
    finally:
        query("DELETE FROM django_migrations WHERE name = 'future' RETURNING id")
