import pytest

from agents.models import Run
from missions.models import Check
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call


def test_a_command_agents_change_lands_as_one_checked_commit(workers, repository):
    project = make_project(repository, check_command="sh check.sh", dry_run=True)
    make_agent(project, name="Tony", command="echo hi > greeting.txt")
    task = make_task(project, "Add a greeting")

    workers.drain()

    task = fresh(task)
    assert (task.status, task.why_waiting) == ("done", "")
    assert repository.tip() == task.merged_commit
    assert (repository.path / "greeting.txt").read_text() == "hi\n"
    assert repository.git("log", "-1", "--format=%s%n%(trailers)").strip().splitlines() == [
        "Add a greeting",
        f"Task: {task.pk}",
        "Author: Tony",
        "Reviewer: none",
        "Cost: $0.00",
    ]
    assert sorted(Check.objects.values_list("stage", flat=True)) == ["author", "dry_run", "merge"]


@pytest.mark.parametrize("kind", ["anthropic", "openai", "openai_compatible"])
def test_the_built_in_agent_edits_is_reviewed_and_lands(workers, repository, model_server, kind):
    provider = make_provider(model_server, kind, prices={"fake-model": {"input": 3, "output": 15}})
    project = make_project(repository, review="agent", check_command="sh check.sh")
    make_agent(project, provider=provider, model="fake-model")
    make_agent(project, provider=provider, model="fake-model", name="Rita", role="reviewer")
    model_server.script(
        call("edit_file", path="README.md", old="Hello", new="Goodbye"),
        call("shell", command="git diff"),
        call("submit", summary="Said goodbye."),
        call("verdict", approved=True, notes="Fine."),
    )
    task = make_task(project)

    workers.drain()

    assert fresh(task).status == "done", fresh(task).why_waiting
    assert repository.read("README.md") == "Goodbye\n"
    assert "+Goodbye" in model_server.requests[2].last
    assert "Reviewer: Rita" in repository.git("log", "-1")
    assert fresh(task).cost_usd == model_server.dollars(3, 15) == sum(run.cost_usd for run in Run.objects.all()) > 0


def test_an_agents_searches_skip_what_the_set_up_installed(workers, repository, model_server):
    project = make_project(repository, setup_command="mkdir -p deps && echo Hello > deps/README.md")
    make_agent(project, provider=make_provider(model_server))
    model_server.script(
        call("glob", pattern="README.md"),
        call("grep", pattern="Hello"),
        call("read_file", path="deps/README.md"),
        call("ask_operator", question="What now?"),
    )
    make_task(project)

    workers.drain()

    assert model_server.requests[-1].tool_results == ["README.md", "README.md:1:Hello", "1\tHello"]
