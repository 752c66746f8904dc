from tests.factories import fresh, make_project, make_task


def test_registering_a_repository_again_names_its_project_and_the_ways_on(api, repository):
    api.post("/api/projects", name="My shop", repo=str(repository.path))

    again = api.send("post", "/api/projects", name="my shop", repo=f"{repository.path}/.")

    assert again.status_code == 400
    assert f"{repository.path} is already registered as My shop." in again.json()["detail"]
    assert "`missioncontrol project edit 'My shop'`, or give another name" in again.json()["detail"]
    assert api.post("/api/projects", name="Second", repo=str(repository.path))["name"] == "Second"


def test_a_duplicate_is_refused_with_the_option_that_adds_it_anyway(api, repository):
    task = make_task(make_project(repository), "Fix login")

    again = api.send("post", "/api/tasks", project=task.project_id, title="Fix login")

    assert again.status_code == 409 and "pass --force" in again.json()["detail"]


def test_an_unexpected_fault_fails_the_dry_run_instead_of_holding_tasks_for_ever(workers, repository, monkeypatch):
    monkeypatch.setattr("missions.dry_runs.prepare_landing", lambda _: 1 / 0)
    project = make_project(repository, dry_run=True)

    workers.drain()

    assert fresh(project).dry_run.status == "failed" and "ZeroDivisionError" in fresh(project).dry_run.report
