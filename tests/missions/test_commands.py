import pytest

from missioncontrol.errors import Invalid
from missions.commands import require_strict
from tests.factories import fresh, make_agent, make_project, make_task, set_limits


@pytest.mark.parametrize("check", ["sh check.sh\necho done", "sh check.sh; echo done", "sh check.sh | tee ~/log"])
def test_a_failure_anywhere_in_a_check_keeps_the_work_from_landing(workers, repository, check):
    set_limits(max_attempts=1)
    project = make_project(repository, check_command=check)
    make_agent(project, command="touch broken")
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "failed"
    assert not (repository.path / "broken").exists()


@pytest.mark.parametrize(
    "check", ["lint && test\necho ok", "lint && test; echo ok", "! grep TODO a\ntest", "lint &&\n  test\necho ok"]
)
def test_a_step_whose_failure_the_shell_would_pass_over_is_refused(db, repository, check):
    with pytest.raises(Invalid, match="check_command: The shell would go on after a failure in"):
        make_project(repository, check_command=check)


@pytest.mark.parametrize(
    "check",
    [
        "cd web\nlint && test\n",
        "lint \\\n  && test",
        "lint && test || exit 1\necho ok",
        "if a && b; then c; fi\ntest",
        "if a; then\n  b && c\nfi",
        "node -e 'a && b'\ntest",
        "node <<'END'\na && b\nEND\ntest",
        "# It's lint && test.\ntest\necho 'ok'",
    ],
)
def test_other_scripts_are_taken(check):
    assert require_strict("check_command", check) is None
