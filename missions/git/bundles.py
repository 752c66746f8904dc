"""Git bundles: a commit and whatever it adds to a base, as one file."""

from pathlib import Path
from typing import IO

from missions.git.command import TRANSFER_TIME_LIMIT
from missions.git.store import Store


def write_bundle(store: Store, file: IO[bytes], commit: str, names: list[str], base: str = "") -> None:
    # `git bundle` would need refs of those names in the clone. A bundle is just this header and a pack.
    header = ["# v2 git bundle", *([f"-{base}"] if base else []), *(f"{commit} {name}" for name in names)]
    file.write("\n".join([*header, "", ""]).encode())
    wanted = f"{commit}\n^{base}\n" if base else f"{commit}\n"
    pack = ("pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset", "--thin")
    store.git.run(*pack, stdin=wanted.encode(), into=file, seconds=TRANSFER_TIME_LIMIT)


def read_bundle(store: Store, path: Path) -> None:
    """Add its objects to a store that has its base."""
    store.git.run("bundle", "unbundle", str(path), seconds=TRANSFER_TIME_LIMIT)
