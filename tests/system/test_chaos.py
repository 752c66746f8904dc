"""The full run: `scripts/test tests/system/test_chaos.py --chaos-tasks 200 --chaos-seed 1 -s`."""

from tests.fakes.model_server import FakeModelServer
from tests.fakes.telegram_server import FakeTelegram
from tests.system.chaos.bot import Bot
from tests.system.chaos.conversations import Conversations
from tests.system.chaos.driver import Chaos
from tests.system.chaos.tasks import Tasks

TASKS_PER_ROUND = 33


def test_whatever_is_killed_each_task_lands_once_and_the_branch_stays_green(tmp_path, model_server, pytestconfig):
    tasks, seed = pytestconfig.getoption("chaos_tasks", 21), pytestconfig.getoption("chaos_seed", 1)
    rounds = max(1, tasks // TASKS_PER_ROUND)
    with (
        FakeModelServer() as talker,
        FakeTelegram() as telegram,
        Chaos(tmp_path, seed=seed, rounds=rounds, **telegram.variables) as chaos,
    ):
        chaos.run(Tasks(model_server, tasks), Bot(telegram), Conversations(talker, 14 * rounds))
