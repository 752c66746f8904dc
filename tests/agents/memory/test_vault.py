import errno
import shutil
import threading
from pathlib import Path

import pytest
from django.db import connection
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agents.access.operations import perform
from agents.memory import folder, write_note
from agents.memory import vault as syncing
from agents.memory.markdown import compose_text, read_text, safe_name
from agents.memory.recall import recall
from agents.memory.vault import sync_vault
from agents.models import Agent, Memory, Vault
from notifications.models import Event
from tests.factories import fresh, make_agent, make_project


class Crash(BaseException):
    pass


def bodies():
    return sorted(Memory.objects.values_list("body", flat=True))


def synced_note(vault, body="Old."):
    note = write_note("fact", "Note", body)
    sync_vault()
    return fresh(note), vault / note.path


def problems():
    return list(Event.objects.filter(kind="vault_problem"))


def test_notes_that_are_added_edited_renamed_and_deleted_by_hand_are_picked_up(vault):
    note, file = synced_note(vault)
    (vault / "Plain.MD").write_text("No front matter.")
    file.write_text(file.read_text().replace("Old.", "New."))
    sync_vault()
    assert bodies() == ["New.", "No front matter."]

    file = file.rename(vault / "Better name.md")
    sync_vault()
    assert (fresh(note).path, fresh(note).title) == ("Better name.md", "Better name")

    file.unlink()
    sync_vault()
    assert bodies() == ["No front matter."]


@pytest.mark.parametrize(
    "content",
    [
        b"---\ntype: lesson\nagent: Joe\n---\nOne\ntwo\n",
        b"\xef\xbb\xbf---\r\nType: LESSON\r\nAGENT: joe\r\n---\r\nOne\r\ntwo",
        b'\n--- \ntype: lesson\nagent: "[[People/Joe|him]]"\nproject:\ncreated: soon\n---\n\nOne\ntwo',
        b"---\ntype: [lesson]\nagent: [[Joe]]\ntags: [a, b]\n---\nOne\ntwo",
    ],
)
def test_a_note_is_read_however_it_was_saved_and_is_not_rewritten(vault, content):
    joe = make_agent(name="Joe")
    (vault / "Mine.md").write_bytes(content)

    sync_vault()

    assert Memory.objects.values_list("kind", "agent", "body").get() == ("lesson", joe.pk, "One\ntwo")
    assert (vault / "Mine.md").read_bytes() == content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"---\nagent: [Joe\n---\nText", "Line 3"),
        (b"---\nagent: Joe\nText", "closing"),
        (b"---\nagent: [Joe, Wren]\n---\nText", "one value"),
        (b"---\nagents: Joe\n---\nText", "Write `agent`"),
        (b"---\nagent: Joe\nAgent:\n---\nText", "twice"),
        (b'---\nagent: "\\0"\n---\nText', "no character"),
        (b"---\na: " + b"[" * 5000 + b"\n---\nText", "deeply"),
        ("Text".encode("utf-16"), "UTF-8"),
        (b"x" * 1_000_001, "larger"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_note_is_reported_once_and_stops_nothing(api, vault, content, cause):
    (vault / "Bad.md").write_bytes(content)
    for name in ("Good", "Fine"):
        (vault / f"{name}.md").write_text(name)
        sync_vault()

    [broken] = api.get("/api/vault")["broken"]
    assert (broken["path"], bodies(), len(problems())) == ("Bad.md", ["Fine", "Good"], 1)
    assert cause in broken["problem"]

    (vault / "Bad.md").write_text("Mended")
    sync_vault()
    assert (api.get("/api/vault")["broken"], len(bodies())) == ([], 3)


def test_a_note_that_breaks_keeps_its_last_good_text_and_its_file(api, vault):
    note, file = synced_note(vault)
    file.write_text("---\nagent: [\n---\nHalf done")
    api.patch(f"/api/memories/{note.pk}", kind="lesson")

    sync_vault()

    assert (bodies(), file.read_text()) == (["Old."], "---\nagent: [\n---\nHalf done")


def test_links_are_not_followed(api, vault, tmp_path):
    (tmp_path / "Diary.md").write_text("Private")
    (vault / "Diary.md").symlink_to(tmp_path / "Diary.md")
    (vault / "All").symlink_to(tmp_path)

    sync_vault()

    assert (bodies(), len(api.get("/api/vault")["broken"])) == ([], 2)


def test_the_files_alone_rebuild_the_index_and_notes_find_their_owners_by_name(api, vault, shop, repository):
    write_note("lesson", "Tabs: never", "Use spaces.", shop, agent=make_agent(shop, name="Joe"))
    sync_vault()
    team, before = api.get("/api/team")["file"], recall(Agent.objects.get(), shop, "")
    for model in (Memory, Vault, Agent, type(shop)):
        model.objects.all().delete()

    sync_vault()
    stranger, shop = make_agent(), make_project(repository, name="SHOP")
    assert (recall(stranger, shop, "spaces"), api.get("/api/vault")["unattached"]) == ([], 1)
    api.post("/api/team/import", file=team)

    assert recall(Agent.objects.get(name="Joe"), shop, "") == before != []


def test_a_project_whose_name_is_also_a_secret_keeps_its_notes_and_agents(api, vault, repository):
    project = make_project(repository, name="bookstore", secrets={"DB_NAME": "bookstore"})
    make_agent(project)
    write_note("fact", "", "Kept.", project)
    sync_vault()
    for model in (Memory, Vault):
        model.objects.all().delete()

    sync_vault()

    assert project.memories.count() == 1
    assert "- bookstore" in api.get("/api/team")["file"]


def test_renaming_an_agent_keeps_its_notes_and_brings_it_those_for_the_new_name(api, vault):
    joe = make_agent(name="Joe")
    (vault / "Old.md").write_text("---\nagent: Joe\ntags: [mine]\n---\nOld")
    (vault / "New.md").write_text("---\nagent: Joseph\n---\nNew")
    sync_vault()

    api.patch(f"/api/agents/{joe.pk}", name="Joseph")
    sync_vault()

    assert joe.memories.count() == 2
    assert (vault / "Old.md").read_text() == "---\ntype: fact\nagent: '[[Joseph]]'\ntags:\n- mine\n---\nOld\n"
    assert (vault / "New.md").read_text() == "---\nagent: Joseph\n---\nNew"


def test_a_note_edited_while_its_agent_is_renamed_keeps_both_changes(api, vault):
    joe = make_agent(name="Joe")
    (file := vault / "Note.md").write_text("---\nagent: Joe\n---\nOld")
    sync_vault()
    api.patch(f"/api/agents/{joe.pk}", name="Joseph")
    file.write_text("---\nagent: Joe\n---\nNew")

    sync_vault()

    assert joe.memories.get().body == "New"
    assert "Joseph" in file.read_text()


def test_a_removed_agents_notes_go_to_nobody(api, vault):
    write_note("fact", "", "For Joe alone.", agent=(joe := make_agent()))

    api.send("delete", f"/api/agents/{joe.pk}")

    assert (recall(make_agent(), None, "Joe"), bodies()) == ([], ["For Joe alone."])


def test_ten_agents_save_memories_while_the_operator_edits_a_note(workers, vault):
    _, file = synced_note(vault)

    def save(agent):
        for number in range(3):
            perform("remember", {"text": f"{'Same start ' * 8}{agent} {number}", "scope": "team"}, by=agent.as_actor())
        perform("remember", {"text": "All agree", "scope": "team"}, by=agent.as_actor())
        connection.close()

    threads = [threading.Thread(target=save, args=[make_agent()]) for _ in range(10)]
    workers.start()
    for number, thread in enumerate(threads):
        thread.start()
        file.write_text(f"Edit {number}")
    for thread in threads:
        thread.join()
    workers.drain()
    sync_vault()

    assert len(set(bodies())) == len(bodies()) == 32
    assert sorted(file.read_text().split("---\n")[-1].strip() for file in vault.rglob("*.md")) == bodies()
    assert file.read_text() == "Edit 9"


STEPS = [(folder.Folder, "write"), (Path, "replace"), (folder, "_move_unless_taken"), (folder, "_flush_folder")]


def before_step(monkeypatch, step, action):
    """Do something once, just before a step of writing a file."""
    original = getattr(*step)

    def hooked(*arguments, **options):
        monkeypatch.setattr(*step, original)
        action()
        return original(*arguments, **options)

    monkeypatch.setattr(*step, hooked)


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step[1])
@pytest.mark.parametrize("already_open", [False, True])
def test_an_edit_wins_at_every_step_of_a_write(api, vault, monkeypatch, step, already_open):
    note, file = synced_note(vault)
    api.patch(f"/api/memories/{note.pk}", text="Ours.")
    with file.open("r+b", buffering=0) as editor:
        save = (
            (lambda: editor.write(b"Theirs.") and editor.truncate())
            if already_open
            else lambda: file.write_text("Theirs.")
        )
        before_step(monkeypatch, step, save)

        sync_vault()
        sync_vault()

    assert (file.read_text(), bodies()) == ("Theirs.", ["Theirs."])


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step[1])
def test_a_crash_at_any_step_of_a_write_loses_nothing(api, vault, monkeypatch, step):
    note, file = synced_note(vault)
    api.patch(f"/api/memories/{note.pk}", text="Second.")

    def crash():
        raise Crash

    before_step(monkeypatch, step, crash)
    with pytest.raises(Crash):
        sync_vault()
    api.patch(f"/api/memories/{note.pk}", text="Third.")
    sync_vault()

    assert (bodies(), fresh(note).pending, problems()) == (["Third."], False, [])
    assert [each.read_text()[-7:] for each in file.parent.iterdir()] == ["Third.\n"]


def test_a_lost_wake_up_is_made_good_by_the_periodic_job(workers, vault, monkeypatch):
    monkeypatch.setattr(syncing, "_rest_until", 0)
    note = write_note("fact", "", "Kept.")
    workers.lose_jobs()

    workers.run("agents.jobs.sync_vault")

    assert (vault / note.path).exists()


def test_an_idle_sync_reads_no_note_and_takes_no_lease(vault, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(folder, "COARSEST_CLOCK_NS", -(10**12))
    synced_note(vault)
    sync_vault()

    with django_assert_num_queries(3):
        sync_vault()


def test_a_new_note_makes_way_for_a_file_of_the_same_name(vault):
    (vault / "Memories").mkdir()
    (vault / "Memories/Note.md").write_text("Theirs.")

    note, _ = synced_note(vault, "Ours.")

    assert ((vault / "Memories/Note.md").read_text(), bodies()) == ("Theirs.", ["Ours.", "Theirs."])
    assert (note.title, (vault / note.path).read_text()[-6:]) == ("Note", "Ours.\n")


def test_a_disk_without_hard_links_works(api, vault, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    note, file = synced_note(vault)
    api.patch(f"/api/memories/{note.pk}", text="New.")
    sync_vault()

    assert file.read_text().endswith("New.\n")


def test_of_an_existing_obsidian_vault_only_the_shared_folder_is_read(api, tmp_path):
    for path in ("Diary.md", "Mission Control/Shared.md", "Mission Control/.trash/Old.md", ".obsidian/Plugin.md"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(Path(path).stem)

    api.patch("/api/policies/memory", vault_folder=str(tmp_path))
    sync_vault()
    assert bodies() == ["Shared"]

    api.patch("/api/policies/memory", vault_subfolder="")
    sync_vault()
    assert bodies() == ["Diary", "Shared"]
    assert len(list(tmp_path.rglob("Shared.md"))) == 1

    api.patch("/api/policies/memory", vault_subfolder="Mission Control")
    sync_vault()
    assert bodies() == ["Shared"]
    assert len(list(tmp_path.rglob("*.md"))) == 4


@pytest.mark.parametrize("subfolder", ["Lost", ".hidden"])
def test_widening_the_folder_keeps_notes_whose_files_it_cannot_see(api, tmp_path, subfolder):
    api.patch("/api/policies/memory", vault_folder=str(tmp_path), vault_subfolder=subfolder)
    synced_note(tmp_path)
    shutil.rmtree(tmp_path / "Lost", ignore_errors=True)

    api.patch("/api/policies/memory", vault_subfolder="")
    sync_vault()

    assert (bodies(), (tmp_path / "Memories/Note.md").exists()) == (["Old."], True)


def test_changing_the_folder_loses_nothing_on_either_side(api, vault, tmp_path):
    _, file = synced_note(vault)
    file.write_text("Edited at the last moment.")
    (theirs := tmp_path / "Mission Control/Memories/Note.md").parent.mkdir(parents=True)
    theirs.write_text("Was here first.")

    api.patch("/api/policies/memory", vault_folder=str(tmp_path))
    sync_vault()

    assert bodies() == ["Edited at the last moment.", "Was here first."]
    assert (len(list(tmp_path.rglob("*.md"))), theirs.read_text(), file.exists()) == (2, "Was here first.", True)


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_missing_folder_is_waited_for_and_deletes_nothing(api, tmp_path, mount_point_stays):
    (disk := tmp_path / "disk").mkdir()
    api.patch("/api/policies/memory", vault_folder=str(disk))
    synced_note(disk)
    disk.rename(tmp_path / "unplugged")
    if mount_point_stays:
        disk.mkdir()

    for text in ("Meanwhile.", "Later."):
        write_note("fact", "", text)
        sync_vault()
    assert (len(bodies()), len(problems()), list(disk.glob("*"))) == (3, 1, [])
    assert "is missing" in api.get("/api/vault")["problem"]

    (tmp_path / "unplugged").replace(disk)
    sync_vault()
    assert (len(list(disk.rglob("*.md"))), api.get("/api/vault")["problem"]) == (3, "")


def test_setting_a_lost_folder_again_writes_every_note_anew(api, tmp_path):
    api.patch("/api/policies/memory", vault_folder=str(tmp_path))
    _, file = synced_note(tmp_path / "Mission Control")
    shutil.rmtree(tmp_path / "Mission Control")
    sync_vault()

    api.patch("/api/policies/memory", vault_folder=str(tmp_path))
    sync_vault()

    assert file.exists()


def test_the_data_homes_vault_is_written_anew_but_not_by_a_second_host(vault, monkeypatch):
    _, file = synced_note(vault)
    shutil.rmtree(vault)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(syncing, "this_host", lambda: "another")
        sync_vault()
    assert (bodies(), file.exists()) == (["Old."], False)

    sync_vault()

    assert file.exists()


@pytest.mark.parametrize(
    "setting", [{"vault_folder": "/no/such"}, {"vault_folder": "here"}, {"vault_subfolder": "../x"}]
)
def test_an_unusable_folder_is_refused(api, setting):
    assert api.send("patch", "/api/policies/memory", **setting).json()["fields"].keys() == setting.keys()


STORABLE = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), min_size=1)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(title=STORABLE, name=STORABLE, body=STORABLE)
@example(title="../../.git/x", name="No", body="---\nagent: Joe\n---")
@example(title="CON", name="a|b/c", body="x")
@example(title="null", name="007", body="x")
@example(title="é" * 300, name="[Joe]", body="x")
def test_any_note_has_a_safe_name_and_reads_back_as_written(title, name, body):
    title, name, stem = " ".join(title.split()) or "T", " ".join(name.split()), safe_name(title)
    written = Memory(path=f"{stem}.md", title=title, agent_name=name, body=body.strip())
    read = Memory(path=written.path)

    read_text(read, compose_text(written))

    assert (read.title, read.agent_name, read.body) == (title, name, body.strip())
    assert len(stem.encode()) < 200 and stem[0] != "." and stem != "CON" and not set(stem) & set('/\\:*?"<>|\n')


def test_a_note_with_decomposed_accents_is_found_by_its_words(api, vault):
    (vault / "Menu.md").write_text("The cafe\N{COMBINING ACUTE ACCENT} opens at nine.")
    sync_vault()

    assert [note["title"] for note in api.get("/api/memories", q="café")["results"]] == ["Menu"]
