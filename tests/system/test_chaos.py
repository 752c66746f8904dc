"""The full run: `scripts/test tests/system/test_chaos.py --chaos-tasks 200 --chaos-seed 1 -s`."""

from tests.system.chaos.driver import Chaos
from tests.system.chaos.tasks import Tasks

TASKS_PER_ROUND = 33


def test_whatever_is_killed_each_task_lands_once_and_the_branch_stays_green(tmp_path, model_server, pytestconfig):
    tasks, seed = pytestconfig.getoption("chaos_tasks", 21), pytestconfig.getoption("chaos_seed", 1)
    with Chaos(tmp_path, seed=seed, rounds=max(1, tasks // TASKS_PER_ROUND)) as chaos:
        chaos.run(Tasks(model_server, tasks))
