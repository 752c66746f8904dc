"""What a backup file holds, and reading one back without trusting it."""

import json
import lzma
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

FORMAT = 1
MANIFEST = "manifest.json"
DUMP = "database.dump"
SECRET_KEY = "secrets/secret-key"
# With the same name for its host, a restored instance knows at once that the leases in the backup are dead.
OWN_SECRETS = ("operator-token", "host")
SECRETS = (SECRET_KEY, *(f"secrets/{name}" for name in OWN_SECRETS))
# Everything that `zipfile` raises for one damaged byte or another.
DAMAGE = (BadZipFile, zlib.error, lzma.LZMAError, EOFError, KeyError, ValueError, RuntimeError)


class BackupFailed(Exception):
    """A backup could not be made or restored, and nothing was changed. The message gives the cause."""


def seal(archive: ZipFile) -> None:
    archive.writestr(MANIFEST, json.dumps({"format": FORMAT, "members": len(archive.infolist()) + 1}))


def unpack(file: Path, folder: Path) -> None:
    """Each member is compared with its checksum, and none can be written outside `folder`."""
    try:
        with ZipFile(file) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise BackupFailed(f"{file} has format {manifest['format']}, and this version reads format {FORMAT}.")
            if manifest["members"] != len(archive.infolist()) or archive.testzip():
                raise BadZipFile("Some of its files are missing or altered.")
            archive.extractall(folder)
    except DAMAGE as error:
        raise BackupFailed(f"{file} is damaged, or is not a backup: {error}") from error
    for secret in SECRETS:
        (folder / secret).chmod(0o600)
