"""One pass that makes the index and the files agree: the operator's changes come in, then ours go out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from unicodedata import normalize

from agents.memory.folder import Folder, Listing, digest_of
from agents.memory.markdown import compose_text, read_text, redact_text
from agents.memory.notes import free_path
from agents.models import Agent, BrokenNote, Memory, Project
from agents.redaction import Redactor
from agents.runs.leases import Hold, LeaseLost
from missioncontrol.database import lock_until_commit, run_sql
from missioncontrol.errors import Declined
from notifications.events import record_event
from notifications.kinds import Kind

BATCH = 100
ROWS = Memory.objects.defer("words")


@dataclass(frozen=True)
class File:
    path: str
    stamp: str
    text: str
    digest: str


class Mirror:
    def __init__(self, folder: Folder, hold: Hold) -> None:
        self.folder, self.hold = folder, hold
        self.problems: dict[str, str] = {}
        self._agents: dict[str, int] = {}
        self._projects: dict[str, int] = {}

    def take_in(self) -> Listing:
        """Index what was edited, added, renamed or deleted by hand."""
        token = self.folder.token()
        for path in ROWS.filter(pending=True).exclude(digest="").values_list("path", flat=True):
            self.folder.put_back(path)
        listing = self.folder.scan()
        self.problems = dict(listing.problems)
        known = {row.path: row for row in ROWS.values_list("pk", "path", "stamp", "digest", named=True)}
        gone = [row for row in known.values() if row.digest and listing.lacks(row.path)]
        # A renamed note is known by its content or, if it was also edited, by its inode.
        renamed = {trait: row.pk for row in gone for trait in (row.digest, row.stamp.partition(":")[0])}
        changed = {
            path: stamp for path, stamp in listing.stamps.items() if path not in known or known[path].stamp != stamp
        }
        files = self._read(changed)
        while batch := list(islice(files, BATCH)):
            self._stop_if_asked()
            self._index(batch, renamed)
        if len(changed) > BATCH:
            run_sql("ANALYZE agents_memory")  # Recall is planned badly until PostgreSQL knows what the table holds.
        if gone and self.folder.token() != token:
            raise Declined(f"The vault's folder {self.folder.root} went away while it was being read.")
        with self.hold.fenced():
            ROWS.filter(path__in=[row.path for row in gone]).delete()
            self._report()
        return listing

    def send_out(self) -> None:
        """Write pending notes. One whose file has changed meanwhile is left for the next pass to take in."""
        failure = None
        for pk in ROWS.filter(pending=True).order_by("pk").values_list("pk", flat=True):
            self._stop_if_asked()
            try:
                self._send(ROWS.get(pk=pk))
            except OSError as error:
                failure = failure or error
        if failure:
            raise failure

    def _stop_if_asked(self) -> None:
        if self.hold.stop.is_set():
            raise LeaseLost(self.hold.name)

    def _read(self, stamps: dict[str, str]) -> Iterator[File]:
        redact = Redactor.of_instance()
        for path, stamp in stamps.items():
            try:
                text, digest = self.folder.read(path)
            except Declined as problem:
                self.problems[path] = str(problem)
            else:
                yield File(path, stamp, redact_text(text, redact), digest)

    def _index(self, files: list[File], renamed: dict[str, int]) -> None:
        with self.hold.fenced():
            lock_until_commit("team")  # No agent or project appears between the look-up of a name and the commit.
            self._agents = {name.lower(): pk for name, pk in Agent.objects.values_list("name", "pk")}
            self._projects = {name.lower(): pk for name, pk in Project.objects.values_list("name", "pk")}
            rows = ROWS.select_for_update().order_by("pk")
            at_path = {row.path: row for row in rows.filter(path__in=[file.path for file in files])}
            new = []
            for file in files:
                memory = at_path.get(file.path)
                if memory is None and (pk := renamed.get(file.digest) or renamed.get(file.stamp.partition(":")[0])):
                    memory = rows.filter(pk=pk).first()
                    for trait in [trait for trait, other in renamed.items() if other == pk]:
                        del renamed[trait]
                try:
                    if memory is None or not self._update(memory, file):
                        new.append(found := self._fill(Memory(), file))
                        found.by_hand = not found.author
                except Declined as problem:
                    self.problems[file.path] = str(problem)
            # A note that has claimed one of these paths meanwhile makes way in the next pass.
            Memory.objects.bulk_create(new, ignore_conflicts=True)

    def _update(self, memory: Memory, file: File) -> bool:
        """False if the file turns out to be another note."""
        if file.text == memory.markdown or file.digest in (memory.digest, memory.draft_digest):
            moved, memory.path = memory.path != file.path, file.path
            memory.pending = memory.forgotten or (memory.pending and file.text != memory.markdown)
            memory.digest, memory.draft_digest, memory.stamp = file.digest, "", file.stamp
            if moved:
                read_text(memory, memory.markdown)
        elif not memory.digest:
            self._make_way(memory)
            return False
        else:
            self._accept_edit(memory, file)
        memory.save()
        return True

    def _accept_edit(self, memory: Memory, file: File) -> None:
        displaced, agent, project = memory.markdown if memory.pending else "", memory.agent, memory.project
        self._fill(memory, file)
        memory.edited, memory.forgotten, memory.draft_digest = True, False, ""
        if not displaced:
            return
        summary = f"The note {memory} was edited in the vault while another change was on its way. The edit stands."
        record_event(Kind.VAULT_PROBLEM, summary, about=memory, memory=memory.pk, displaced=displaced)
        for field, owner in (("agent", agent), ("project", project)):
            # The change may have been a new name, which the edited file does not have yet.
            if owner and getattr(memory, f"{field}_name") and getattr(memory, f"{field}_id") is None:
                vars(memory).update({f"{field}_id": owner.pk, f"{field}_name": owner.name})
                memory.markdown, memory.pending = compose_text(memory), True

    def _fill(self, memory: Memory, file: File) -> Memory:
        memory.path = file.path
        read_text(memory, file.text)
        # Some systems save accents apart from their letters, where no search would find them.
        memory.title, memory.body = (normalize("NFC", text) for text in (memory.title, memory.body))
        memory.agent_id = self._agents.get(memory.agent_name.lower())
        memory.project_id = self._projects.get(memory.project_name.lower())
        memory.digest, memory.stamp, memory.pending = file.digest, file.stamp, False
        return memory

    def _make_way(self, memory: Memory) -> None:
        """Give a note that has no file yet another name, as something else has taken its own."""
        memory.path = free_path(memory.path)
        memory.markdown = compose_text(memory)
        memory.save()

    def _send(self, memory: Memory) -> None:
        row = ROWS.filter(pk=memory.pk)
        if memory.forgotten:
            if not memory.digest or self.folder.remove(memory.path, memory.digest):
                row.delete()
            return
        if not memory.digest and (memory.path in self.problems or (self.folder.root / memory.path).is_dir()):
            with self.hold.fenced():
                self._make_way(memory := row.select_for_update().get())
        content = memory.markdown.encode()
        row.update(draft_digest=digest_of(content))  # After a crash, this tells our write from the operator's.
        if self.folder.write(memory.path, content, over=memory.digest):
            with self.hold.fenced():
                row.update(digest=digest_of(content), draft_digest="", stamp="")
                row.filter(markdown=memory.markdown, forgotten=False).update(pending=False)

    def _report(self) -> None:
        listed = dict(BrokenNote.objects.values_list("path", "problem"))
        BrokenNote.objects.filter(
            path__in=[path for path in listed if listed[path] != self.problems.get(path)]
        ).delete()
        BrokenNote.objects.bulk_create(
            BrokenNote(path=path, problem=problem)
            for path, problem in self.problems.items()
            if listed.get(path) != problem
        )
        if new := sorted(self.problems.keys() - listed.keys()):
            others = f" So are {len(new) - 1} more." if new[1:] else ""
            summary = f"{new[0]} in the vault is broken.{others} {self.problems[new[0]]}"
            record_event(Kind.VAULT_PROBLEM, summary, paths=new[:100])
