"""Commits that travel between hosts, as git bundles in the database."""

import tempfile
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from agents.models import Project, RecoveryCase
from missions.git import Clone, GitError, Rejected
from missions.git.bundles import read_bundle, write_bundle
from missions.git.clone import KNOWN_TIP
from missions.git.source import fetch
from missions.git.store import OBJECT_ID
from missions.models import Attempt, BundlePart, Handover, Merge, Review, Task
from missions.models.tasks import LANDED

PART_BYTES = 8 * 1024**2
NAMED_WITHIN = timedelta(hours=1)  # A bundle is stored before the row that names its commit.


class SharedClone(Clone):
    """A clone that stores a bundle of each commit that it keeps, and obtains any commit that it is asked about."""

    def __init__(self, folder: Path, source: str, branch: str, project_id: int) -> None:
        super().__init__(folder, source, branch)
        self._project_id = project_id
        self._parts = BundlePart.objects.filter(project=project_id)
        self._held: set[str] = set()

    def keep(self, ref: str, commit: str) -> None:
        super().keep(ref, commit)
        self._held.add(commit)
        if settings.SEVERAL_HOSTS and ref != self._known_ref:
            self._send(ref, commit)

    def drop_refs(self, prefix: str) -> None:
        super().drop_refs(prefix)
        settled = Merge.objects.filter(project=self._project_id).exclude(status=Merge.Status.PENDING)
        own = Q(ref=prefix) | Q(ref__startswith=f"{prefix.removesuffix('/')}/")
        self._parts.filter(own | Q(commit__in=settled.order_by("-pk").values("new_tip")[:10])).delete()

    def require(self, *commits: str) -> None:
        for commit in commits:
            if commit not in self._held and OBJECT_ID.fullmatch(commit):
                if not self._holds(commit):
                    self._obtain(commit)
                self._held.add(commit)

    def _holds(self, commit: str) -> bool:
        """With all of its files, which a commit lacks while another thread is still fetching it."""
        return self.git.run("rev-list", "--objects", "--quiet", commit, "--not", "--glob=refs/*", ok=None).status == 0

    def _send(self, ref: str, commit: str) -> None:
        base = self.git.run("merge-base", commit, KNOWN_TIP, ok=None).line
        if base == commit or self._parts.filter(commit=commit).exists():
            return
        with tempfile.TemporaryFile(dir=self.folder) as file:
            write_bundle(self, file, commit, [ref], base)
            file.seek(0)
            with transaction.atomic():
                for number, data in enumerate(iter(partial(file.read, PART_BYTES), b"")):
                    part = BundlePart(commit=commit, base=base, ref=ref, number=number, data=data)
                    part.project_id = self._project_id
                    BundlePart.objects.bulk_create([part], ignore_conflicts=True)

    def _obtain(self, commit: str) -> None:
        parts = self._parts.filter(commit=commit).order_by("number")
        with tempfile.NamedTemporaryFile(dir=self.folder) as file:
            base = None
            for base, data in parts.values_list("base", "data").iterator(chunk_size=1):  # noqa: B007
                file.write(data)
            file.flush()
            if base is None:
                self._fetch_from_remote(commit)
            else:
                self.require(base)
                read_bundle(self, Path(file.name))

    def _fetch_from_remote(self, commit: str) -> None:
        self.tip()
        if not self._holds(commit):
            try:
                fetch(self, self.source, commit)
            except GitError as error:
                raise Rejected(f"Commit {commit[:12]} is neither on this host nor in a bundle. {error}") from None


def has_bundles(project: Project) -> bool:
    """As it may on a single host too, after the backup of several was restored there."""
    return settings.SEVERAL_HOSTS or BundlePart.objects.filter(project=project).exists()


def drop_bundle(project: Project, commit: str) -> None:
    BundlePart.objects.filter(project=project, commit=commit).delete()


def drop_unneeded_bundles() -> None:
    """A failed or cancelled task can be retried, so its work stays. A rejection is compared with what follows it."""
    unlanded = Task.objects.exclude(LANDED)
    needed = (
        unlanded.values("work_commit"),
        Attempt.objects.filter(open=True).values("commit"),
        Review.objects.filter(Q(open=True) | Q(approved=False), task__in=unlanded).values("commit"),
        RecoveryCase.objects.exclude(status=RecoveryCase.Status.RESOLVED).values("snapshot"),
        Merge.objects.filter(status=Merge.Status.PENDING).values("new_tip"),
        *map(Handover.objects.filter(status=Handover.Status.OPEN).values, ("shared_work", "outgoing", "head")),
    )
    unnamed = [~Q(commit__in=commits) for commits in needed]
    BundlePart.objects.filter(*unnamed, created_at__lt=Now() - NAMED_WITHIN).delete()
