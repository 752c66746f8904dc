"""The data home: where one instance keeps its files, and how to reach that instance. Imports no Django."""

import hashlib
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import platformdirs

DEFAULT_PORT = 4011
DATABASE_USER = "missioncontrol"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> "Home":
        chosen = os.environ.get("MISSIONCONTROL_HOME") or platformdirs.user_data_path("missioncontrol")
        return cls(Path(chosen).expanduser().resolve())

    def folder(self, name: str) -> Path:
        """A folder of the home. It and the home are created on first use, for their owner's eyes only."""
        folder = self.path / name
        if not folder.is_dir():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_mode & 0o066:
                self.path.chmod(0o700)
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    @property
    def projects(self) -> Path:
        return self.folder("projects")

    @property
    def vault(self) -> Path:
        return self.folder("vault")

    @property
    def backups(self) -> Path:
        return self.folder("backups")

    @property
    def logs(self) -> Path:
        return self.folder("logs")

    @property
    def state(self) -> Path:
        """What the launcher records about the instance: its lock, address and processes."""
        return self.folder("state")

    @property
    def sockets(self) -> Path:
        """The embedded servers' sockets. Not in the home, because a socket's path is limited to about 100 bytes.

        The name derives from a secret, so another user of the machine cannot prepare a folder in its place.
        """
        name = hashlib.sha256(os.fsencode(self.path) + self.secret("sockets").encode()).hexdigest()[:24]
        return Path("/tmp") / f"missioncontrol-{name}"

    def secret(self, name: str) -> str:
        """A random value that is made on first use and stays the same, whichever process asks first."""
        file = self.folder("secrets") / name
        if not file.exists():
            draft = file.with_name(f".{name}-{secrets.token_hex(8)}")
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
                stream.write(secrets.token_hex(32))
                stream.flush()
                os.fsync(stream.fileno())
            try:
                file.hardlink_to(draft)  # Unlike a rename, this never replaces what another process just wrote.
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return file.read_text().strip()

    def secret_key(self) -> str:
        return os.environ.get("MISSIONCONTROL_SECRET_KEY") or self.secret("secret-key")

    def operator_token(self) -> str:
        return self.secret("operator-token")

    def database_url(self) -> str:
        if external := os.environ.get("DATABASE_URL"):
            return external
        return f"postgresql://{DATABASE_USER}:{self.secret('postgres')}@{quote(str(self.sockets), safe='')}/postgres"

    def redis_url(self) -> str:
        return os.environ.get("REDIS_URL") or f"unix://:{self.secret('valkey')}@{self.sockets}/valkey.sock"

    def url(self) -> str:
        """Where the instance answers: as the environment says, or as it recorded when it last started."""
        if chosen := os.environ.get("MISSIONCONTROL_URL"):
            return chosen.rstrip("/")
        return self.recorded_url() or f"http://127.0.0.1:{DEFAULT_PORT}"

    def recorded_url(self) -> str | None:
        try:
            return (self.path / "state" / "url").read_text()
        except FileNotFoundError:
            return None

    def has_bot_token(self) -> bool:
        """Whether there is a Telegram bot to run. The launcher asks this often, and has no database connection."""
        return bool(os.environ.get("TELEGRAM_BOT_TOKEN")) or (self.path / "state" / "bot").exists()

    def record_bot_token(self, *, stored: bool) -> None:
        if stored:
            (self.state / "bot").touch()
        else:
            (self.state / "bot").unlink(missing_ok=True)

    def record_url(self, url: str) -> None:
        draft = self.state / "url.new"
        draft.write_text(url)
        draft.replace(self.state / "url")
