"""Where the vault is, which host has it, and when it is synced."""

import os
import time
from datetime import timedelta
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from pydantic import Field, field_validator

from agents.memory.folder import Folder, Listing
from agents.memory.mirror import Mirror
from agents.memory.notes import request_sync
from agents.models import Memory, Vault
from agents.policies import Count, Policy
from agents.runs.leases import Hold, hold_lease, this_host
from missioncontrol.database import Probe, release_connection
from missioncontrol.errors import Declined, Invalid
from missioncontrol.validation import Text
from notifications.events import record_event
from notifications.kinds import Kind

IDLE_CPU_SHARE = 0.002
HEARTBEAT = timedelta(minutes=5)
TAKEOVER = timedelta(hours=1)
THE_VAULT = Vault.objects.filter(pk=1)
_is_any_pending = Probe(Memory.objects.filter(pending=True))


class MemorySettings(Policy):
    name = "memory"

    vault_folder: Text = Field(
        "", description="An existing folder, such as an Obsidian vault. Default: in the data home."
    )
    vault_subfolder: Text = Field(
        "Mission Control", description="The only part of that folder that is read. Blank shares all of it with agents."
    )
    max_prompt_characters: Count = Field(4000, description="How much of a prompt memories may take.")

    @field_validator("vault_folder")
    @classmethod
    def _absolute(cls, folder: str) -> str:
        if (folder := folder.strip()) and not folder.startswith(("/", "~/")):
            raise ValueError("Give a full path")
        return folder

    @field_validator("vault_subfolder")
    @classmethod
    def _within(cls, subfolder: str) -> str:
        if (path := PurePosixPath(subfolder.strip())).is_absolute() or ".." in path.parts:
            raise ValueError("Give a path within the vault's folder")
        return subfolder.strip()

    @property
    def base(self) -> Path:
        return Path(self.vault_folder).expanduser() if self.vault_folder else settings.HOME.vault

    @property
    def root(self) -> Path:
        return self.base / self.vault_subfolder if self.vault_folder else self.base

    def apply(self) -> None:
        try:
            os.scandir(self.base).close()
        except OSError as error:
            raise Invalid(vault_folder=f"{self.base} is not a folder that can be used: {error.strerror}.") from None
        # Saving the setting is how the operator says that the folder, as it is now, is the vault.
        THE_VAULT.update(host="")
        request_sync()


_rest_until = 0.0


def is_scan_due() -> bool:
    """The longer a scan takes, the longer the rest before the next."""
    return time.monotonic() >= _rest_until


def sync_vault() -> None:
    try:
        if not _is_in_step(MemorySettings.current()):
            with hold_lease("vault", pausable=False) as hold:
                _sync(hold)
    except (OSError, Declined) as error:
        _report(str(error) if isinstance(error, Declined) else f"The vault cannot be used: {error}.")


def _scan_paced(folder: Folder) -> Listing:
    global _rest_until
    started = time.thread_time()
    listing = folder.scan()
    _rest_until = time.monotonic() + (time.thread_time() - started) / IDLE_CPU_SHARE
    return listing


def _is_in_step(chosen: MemorySettings) -> bool:
    vault, folder = THE_VAULT.first(), Folder(chosen.root)
    if vault is None:
        return False
    if not _is_bound(vault, folder):
        return _is_elsewhere(vault)
    due = vault.problem or vault.seen_at < timezone.now() - HEARTBEAT or _is_any_pending()
    release_connection()
    return _scan_paced(folder).digest == vault.listing and not due


def _is_bound(vault: Vault, folder: Folder) -> bool:
    return vault.root == str(folder.root) and vault.token == folder.token() != ""


def _is_elsewhere(vault: Vault) -> bool:
    return vault.host not in ("", this_host()) and vault.seen_at > timezone.now() - TAKEOVER


def _sync(hold: Hold) -> None:
    chosen = MemorySettings.current()
    vault, folder = Vault.objects.get_or_create(pk=1)[0], Folder(chosen.root)
    if not _is_bound(vault, folder):
        if _is_elsewhere(vault):
            return
        _bind(vault, chosen, hold)
    mirror = Mirror(folder, hold)
    listing = mirror.take_in()
    THE_VAULT.update(host=this_host(), seen_at=timezone.now(), listing=listing.digest)
    mirror.send_out()
    THE_VAULT.update(problem="")


def _bind(vault: Vault, chosen: MemorySettings, hold: Hold) -> None:
    """Start using a folder. Every note is written into it, and every note that it has is taken in."""
    folder = Folder(chosen.root)
    vanished = vault.root == str(folder.root) and vault.host and not (folder.root.is_dir() and folder.scan().stamps)
    if chosen.vault_folder and (vanished or not chosen.base.is_dir()):
        raise Declined(
            f"The vault's folder {folder.root} is missing. Agents still remember everything. Bring it back, "
            "or set the folder again to have every note written anew."
        )
    earlier = Folder(Path(vault.root))
    if moving := bool(vault.root) and _is_bound(vault, earlier):
        Mirror(earlier, hold).take_in()
    if not folder.token():
        folder.mark()
    token = folder.token()
    with hold.fenced():
        Memory.objects.filter(forgotten=True).delete()
        if moving:
            _keep_in_place(earlier.root.resolve(), folder.root.resolve())
        Memory.objects.update(digest="", draft_digest="", stamp="", pending=True)
        THE_VAULT.update(root=str(folder.root), token=token, host=this_host(), seen_at=timezone.now(), listing="")


def _keep_in_place(old: Path, new: Path) -> None:
    """Where one folder is inside the other, the notes in both are not copied, and are indexed from where they are.

    Sharing less of a vault must take the operator's other notes away from agents, so only ours move in.
    """
    written = Memory.objects.exclude(digest="").filter(pending=False)
    if old.is_relative_to(new) and not any(part.startswith(".") for part in old.relative_to(new).parts):
        written.delete()
    elif new.is_relative_to(old):
        written.filter(Q(path__startswith=f"{new.relative_to(old)}/") | Q(by_hand=True)).delete()


@transaction.atomic
def _report(problem: str) -> None:
    vault = Vault.objects.select_for_update().get_or_create(pk=1)[0]
    THE_VAULT.update(problem=problem)
    if not vault.problem:
        record_event(Kind.VAULT_PROBLEM, problem)
