import base64

from agents.models import Memory
from missions.models import Artifact, Content
from tests.factories import fresh, make_agent, make_project, make_task, set_limits
from tests.fakes.model_server import call


def content(api, artifact_id):
    return api.send("get", f"/api/artifacts/{artifact_id}/content")


def test_content_is_stored_once_and_comes_back_exactly_as_a_download(api, project):
    data = b"<script>\xff\0\r\n"
    body = {"content": base64.b64encode(data).decode(), "base64": True, "project": project.pk}

    first, same, renamed = (api.post("/api/artifacts", title=title, **body) for title in ('a".html', 'a".html', "b"))

    assert first["id"] == same["id"] != renamed["id"]
    assert (Content.objects.count(), first["size"], first["is_text"]) == (1, len(data), False)
    answer = content(api, first["id"])
    assert (answer.content, answer["Content-Type"]) == (data, "application/octet-stream")
    assert answer["Content-Disposition"].startswith("attachment")


def test_bad_content_is_refused_with_its_cause(api):
    for body, cause in [
        ({"title": "A"}, "either content"),
        ({"content": "x"}, "a title"),
        ({"title": "A", "content": "?", "base64": True}, "cannot be decoded"),
        ({"title": "A", "content": "x" * (10 * 1024 * 1024 + 1)}, "at most"),
        ({"title": "A", "content": "x", "task": 999}, "no task 999"),
    ]:
        answer = api.send("post", "/api/artifacts", **body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True), answer.text


def test_an_agent_reaches_no_artifact_of_another_project(api, api_of, project, repository):
    secret = api.post("/api/artifacts", title="Plans", content="x", task=make_task(project).pk)
    other = make_project(type(repository).create(repository.path.with_name("other"), {"a": ""}))
    outsider = api_of(make_agent(other))

    assert content(outsider, secret["id"]).status_code == 404
    assert outsider.send("post", "/api/tasks", project=other.pk, title="T", evidence=[secret["id"]]).status_code == 400
    assert (
        outsider.send("post", "/api/artifacts", title="A", content="x", task=secret["evidence_for"][0]).status_code
        == 403
    )


def test_a_task_is_shown_its_evidence_can_read_the_rest_and_attach_more(api, workers, project, lead, model_server):
    api.patch(f"/api/agents/{lead.pk}", worker_enabled=True)
    log = api.post("/api/artifacts", title="Crash", type="log", content="START" + "." * 30_000 + "END")["id"]
    model_server.script(
        call("read_artifact", artifact=log, offset=20_000),
        call("attach_artifact", title="Keys", content=f"key={model_server.api_key}"),
        call("submit", summary="# Findings"),
    )
    task = make_task(project, kind="research", evidence=[log])

    workers.drain()

    first, second, _ = model_server.requests
    assert ("START" in first.last, "END" in first.last, second.last[-3:]) == (True, False, "END")
    assert "research task" in first.system
    task = api.get(f"/api/tasks/{task.pk}")
    assert (task["status"], len(task["evidence"])) == ("done", 3)
    assert content(api, task["artifact"]).text == "# Findings"
    attached = Artifact.objects.get(title="Keys")
    assert (attached.created_by, attached.run, model_server.api_key in attached.text) == (
        "Chad",
        lead.runs.get(),
        False,
    )


def test_research_lands_nothing_and_its_report_reaches_the_next_step_and_the_vault(api, workers, project, repository):
    scout = make_agent(project, name="Scout", command="touch scratch; echo Use a trie.")
    builder = make_agent(project, command="cat > prompt.txt")
    steps = [{"title": "Compare", "kind": "research", "assignee": scout.pk}, {"title": "Build", "assignee": builder.pk}]
    api.post("/api/missions", project=project.pk, title="Search", steps=steps, approve=True)

    workers.drain()

    assert (repository.log(), (repository.path / "scratch").exists()) == (["Build", "Start"], False)
    assert f"artifact {Artifact.objects.get().pk}.\nUse a trie." in repository.read("prompt.txt")
    note = Memory.objects.get(kind="mission").body
    assert all(text in note for text in (f"[[{project.name}]]", "[[Scout]]", "Use a trie.", repository.tip()[:12]))


def test_research_without_a_report_is_not_done(workers, project):
    set_limits(max_attempts=1)
    make_agent(project, command="touch scratch")
    task = make_task(project, kind="research")

    workers.drain()

    assert (fresh(task).status, Artifact.objects.count()) == ("failed", 0)
