from agents.models import Provider, RecoveryCase, Run
from agents.runs.transcript import read_steps
from agents.team import add_providers_from_environment
from missioncontrol import limits
from missions.models import Task
from tests.factories import fresh, make_agent, make_project, make_task, set_limits


def transcript():
    return "".join(step.text for step in read_steps(Run.objects.latest("pk").pk))


def test_a_command_gets_the_prompt_and_its_variables_and_no_key(workers, project, repository, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-servers-own-key")
    make_agent(project, command="cat > prompt; env | tee variables")
    task = make_task(project, "Say hello", description="In French.")

    workers.drain()

    assert "Say hello\n\nIn French." in repository.read("prompt")
    assert f"MISSIONCONTROL_TASK_ID={task.pk}\n" in transcript()
    assert "MISSIONCONTROL_ATTEMPT=1\n" in transcript()
    assert "MISSIONCONTROL_TOKEN=[redacted]\n" in transcript()
    assert "the-servers-own-key" not in repository.read("variables")


def test_a_command_that_always_fails_leaves_one_case_for_each_task_and_is_paused(workers, project):
    agent = make_agent(project, command="echo boom; exit 3")
    tasks = [make_task(project) for _ in range(2)]

    workers.until(lambda: all(fresh(task).status == "failed" for task in tasks), sweeping=True)
    later = make_task(project)
    workers.drain()

    assert (Run.objects.count(), RecoveryCase.objects.count(), Task.objects.count()) == (6, 2, 3)
    assert "status 3" in fresh(agent).paused_reason
    assert "is paused" in fresh(later).why_waiting


def test_a_program_that_is_not_there_blocks_the_task_at_once(workers, project):
    make_agent(project, command="no-such-agent --go")
    task = make_task(project)

    workers.drain()

    assert (fresh(task).status, Run.objects.count()) == ("blocked", 1)
    assert "no-such-agent" in fresh(task).why_waiting


def test_a_quota_error_with_exit_status_zero_is_a_rate_limit(workers, project):
    make_agent(project, command="touch half; echo 'Usage limit reached. It resets on Monday.'")
    task = make_task(project)

    workers.drain()

    assert (Run.objects.get().ending, fresh(task).status, fresh(task).failures) == ("rate_limit", "queued", 0)


def test_work_that_is_about_rate_limits_is_not_mistaken_for_one(workers, project):
    make_agent(project, command="touch done; echo 'Added a test for the error when the rate limit is exceeded.'")
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "done"


def test_a_silent_command_fails_at_its_idle_deadline(workers, project, monkeypatch):
    limits_now = set_limits(max_attempts=1).model_copy(update={"max_idle_minutes": 0.005})
    monkeypatch.setattr("agents.money.budgets.ExecutionLimits.current", lambda: limits_now)
    make_agent(project, command="sleep 600")
    task = make_task(project)

    workers.drain()

    assert "silent" in fresh(task).why_waiting


def test_huge_binary_output_ends_normally_and_is_cut_visibly(workers, project, dashboard):
    make_agent(project, command=r"printf 'a\0b\377\n'; head -c 12000000 /dev/urandom; touch made")
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "done"
    assert len(transcript()) < limits.TRANSCRIPT + 100
    assert "The rest is cut" in transcript()[-100:]
    run = Run.objects.get()
    for page in (f"/tasks/{task.pk}", f"/runs/{run.pk}", f"/runs/{run.pk}/steps"):
        assert dashboard.get(page).status_code == 200


def test_a_command_that_reviews_does_not_get_the_home_that_the_author_could_write(workers, repository):
    project = make_project(repository, review="agent")
    make_agent(project, command='touch made "$HOME/.settings"')
    make_agent(project, role="reviewer", command='echo "Found: $(ls -A "$HOME" | grep settings)."')
    make_task(project)

    workers.drain()

    assert Run.objects.latest("pk").kind == "review"
    assert transcript() == "Found: .\n"


def test_variables_set_up_their_providers_once_and_keep_them_current(db, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1")
    for key in ("first-dummy-key", "second-dummy-key"):
        monkeypatch.setenv("ANTHROPIC_API_KEY", key)
        add_providers_from_environment()

    assert set(Provider.objects.values_list("kind", "api_key", "base_url")) == {
        ("anthropic", "second-dummy-key", ""),
        ("ollama", "", "http://127.0.0.1:11434"),
    }
