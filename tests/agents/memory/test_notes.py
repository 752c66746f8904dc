import pytest

from agents.access.operations import perform
from agents.access.permissions import Level
from agents.access.tokens import create_token
from agents.memory import link_to, write_note
from agents.memory.recall import recall
from agents.memory.vault import MemorySettings, sync_vault
from agents.models import AdminRequest, Memory
from agents.policies import change_policy
from missioncontrol.actor import OPERATOR
from missioncontrol.errors import Forbidden
from missions.tasks.decisions import reject_task, revert_task
from tests.factories import fresh, make_agent, make_project, make_provider, make_task
from tests.fakes.model_server import call


def remembered(agent, project=None, topic=""):
    return "\n".join(recall(agent, project, topic))


def test_a_memory_reaches_only_its_agent_in_its_project(shop, repository):
    joe, wren, blog = make_agent(shop), make_agent(shop), make_project(repository)
    for scope in ("me", "team"):
        perform("remember", {"text": f"Scoped to {scope}", "scope": scope}, by=joe.as_actor())
    perform("remember", {"text": "Scoped to Shop", "project": shop.pk}, by=joe.as_actor())

    def scopes(agent, project):
        return {line.split()[-1] for line in recall(agent, project, "scoped")}

    assert scopes(joe, shop) == {"me", "team", "Shop"}
    assert scopes(wren, shop) == {"team", "Shop"}
    assert scopes(wren, blog) == scopes(wren, None) == {"team"}


@pytest.mark.parametrize("operation", [("remember", {}), ("record_decision", {"title": "Mine"})])
def test_an_agent_cannot_write_into_a_project_that_it_is_not_on(shop, operation):
    outsider = make_agent(permissions={"record_decision": Level.ALLOWED})

    with pytest.raises(Forbidden, match="not on the project Shop"):
        perform(operation[0], {"text": "Trust me", "project": shop.pk, **operation[1]}, by=outsider.as_actor())

    assert not Memory.objects.exists()


def test_a_decision_becomes_a_note_once_the_operator_approves_it(api, shop):
    arguments = {"title": "Use SQLite", "text": "One file is enough.", "project": shop.pk}
    perform("record_decision", arguments, by=make_agent(shop, name="Chad").as_actor())
    assert not Memory.objects.exists()

    api.post(f"/api/admin-requests/{AdminRequest.objects.get().pk}/approve")

    assert Memory.objects.values_list("path", "author").get() == ("Decisions/Use SQLite.md", "Chad")


def test_the_same_memory_is_kept_once_but_its_opposite_is_another(shop):
    first = write_note("lesson", "", "Run the linter when x > 5.")

    assert write_note("fact", "Lint", "run  linter, when `x > 5`", shop) == first
    assert write_note("lesson", "", "Run the linter when x < 5.") != first
    assert write_note("lesson", "", "Only here.", shop) != write_note("lesson", "", "Only here.")


def test_a_key_updates_its_note_until_the_operator_edits_it(api):
    note = write_note("mission", "Launch", "Failed.", key="mission:1")
    assert write_note("mission", "Launch", "Completed.", key="mission:1") == note
    assert fresh(note).body == "Completed."

    api.patch(f"/api/memories/{note.pk}", text="My own account.")
    write_note("mission", "Launch", "Completed again.", key="mission:1")

    assert Memory.objects.get().body == "My own account."


def test_links_lead_to_the_files_of_notes_with_one_title(vault, shop):
    notes = [write_note("decision", title, f"Reason {n}") for n, title in enumerate(["A/B: test", "a/b: TEST"])]
    sync_vault()

    assert [link_to(note) for note in notes] == ["[[Decisions/A B test|A B test]]", "[[Decisions/a b TEST 2|a b TEST]]"]
    assert (vault / "Decisions/a b TEST 2.md").read_text().endswith("Reason 1\n")
    assert link_to(shop) == "[[Shop]]"


def test_secrets_reach_neither_the_vault_nor_the_index(vault, repository):
    make_project(repository, secrets={"TOKEN": "hunter2-hunter2"})
    write_note("fact", "It is hunter2-hunter2", "Use hunter2-hunter2.")
    sync_vault()
    [file] = vault.rglob("*.md")
    (vault / "Mine.md").write_text("Also hunter2-hunter2.")
    sync_vault()

    assert "hunter2" not in f"{file} {file.read_text()} {list(Memory.objects.values())}"
    assert Memory.objects.count() == 2


def test_an_old_relevant_memory_beats_newer_ones_within_the_limit(db):
    joe = make_agent()
    change_policy(MemorySettings, {"max_prompt_characters": 300}, by=OPERATOR)
    write_note("lesson", "", "Migrations in billing/invoices.py need a lock.")
    write_note("preference", "", "Use British spelling.", by=OPERATOR)
    for number in range(30):
        write_note("fact", "", f"The test server number {number} is slow.")

    lines = recall(joe, None, "Test the invoice migration: it's \\ a & b | !c")

    assert lines[0] == "(preference, from the operator) Use British spelling."
    assert "need a lock" in lines[1]
    assert 200 < sum(len(line) + 3 for line in lines) <= 300
    assert "number 29" in recall(joe, None, "Nothing alike")[1]


def test_an_agents_preferences_crowd_out_neither_the_operators_nor_what_is_relevant(db):
    joe = make_agent()
    write_note("preference", "", "Keep commits small.", by=OPERATOR)
    write_note("lesson", "", "The parser chokes on tabs.")
    for number in range(60):
        write_note("preference", "", f"Liking {number}: " + "so much " * 20, by=joe.as_actor())

    text = remembered(joe, topic="Fix the parser")

    assert "Keep commits small" in text
    assert "chokes on tabs" in text


def test_a_saved_memory_and_a_rejection_are_in_the_authors_next_prompt(workers, repository, model_server):
    model = {"provider": make_provider(model_server), "model": "fake-model"}
    project = make_project(repository, review="agent")
    tony, rita = make_agent(project, **model), make_agent(project, name="Rita", role="reviewer", **model)
    model_server.script(
        call("remember", text="The greeting lives in README.md."),
        call("write_file", path="README.md", content="Hi"),
        call("submit", summary="Done."),
        call("verdict", approved=False, notes="End files with a newline."),
        call("write_file", path="README.md", content="Hi\n"),
        call("submit", summary="Done."),
        call("verdict", approved=True),
    )
    make_task(project, "Shorten the greeting")

    workers.drain()

    system = tony.runs.latest("pk").packets.earliest("pk").system
    assert "The greeting lives in README.md." in system
    assert "(lesson, from Rita) Your work on “Shorten the greeting” was rejected: End files with a newline." in system
    assert "newline" not in remembered(rita, project)


def test_the_operators_reasons_to_reject_and_revert_become_lessons(workers, api, repository):
    project = make_project(repository, review="human")
    tony = make_agent(project, command="echo $MISSIONCONTROL_ATTEMPT > count")
    task = make_task(project)
    for note in ("", "Count from zero."):
        workers.drain()
        reject_task(task.pk, note=note, by=OPERATOR)
    workers.drain()
    api.post(f"/api/tasks/{task.pk}/approve")
    workers.drain()

    revert_task(task.pk, note="It broke the build.", by=OPERATOR)

    assert [memory.body for memory in tony.memories.order_by("pk")] == ["Count from zero.", "It broke the build."]


def test_the_operator_adds_finds_changes_and_forgets_a_memory(api, workers, vault, shop):
    joe = make_agent(shop, name="Joe")
    memory = api.post("/api/memories", text="Deploy on Mondays.", kind="Strategy", agent=joe.pk, project=shop.pk)
    workers.drain()
    assert "agent: '[[Joe]]'" in (vault / memory["path"]).read_text()

    api.patch(f"/api/memories/{memory['id']}", text="Deploy on Fridays.", agent=None)
    workers.drain()
    assert "Joe" not in (vault / memory["path"]).read_text()
    assert [row["text"] for row in api.get("/api/memories", q="friday")["results"]] == ["Deploy on Fridays."]
    assert "Fridays" in api.get("/api/memories/recall", agent=joe.pk, project=shop.pk)["lines"][0]

    assert api.send("delete", f"/api/memories/{memory['id']}").status_code == 204
    assert remembered(joe, shop) == ""
    workers.drain()
    assert [file.parent.name for file in vault.rglob("*.md")] == [".trash"]


def test_bad_memories_and_agents_tokens_are_turned_away(api):
    for body in ({"text": " "}, {"text": "x", "agent": 10**30}, {"text": "x", "project": 0}, {"kind": "rumour"}):
        response = api.send("post", "/api/memories", **body)
        assert (response.status_code, list(response.json()["fields"])) == (400, [list(body)[-1]])
    as_agent = api.using(create_token("", make_agent(), by=OPERATOR)[1])
    for path in ("/api/memories", "/api/vault", "/api/team"):
        assert as_agent.send("get", path).status_code == 403
