"""Programs from conda-forge, downloaded once into the user's cache folder and shared by every data home."""

import fcntl
import shutil
import sys
import zlib
from pathlib import Path

import platformdirs

PACKAGES = ["postgresql 18.*", "valkey-server", "ripgrep", *(["bubblewrap"] if sys.platform == "linux" else [])]


class DownloadFailed(Exception):
    """The programs could not be installed; the next attempt starts afresh."""


def program(name: str) -> Path:
    """The path of `postgres`, `pg_dump`, `valkey-server`, `bwrap`, `rg` and their like, installed if need be."""
    return install_programs() / "bin" / name


def install_programs() -> Path:
    """Return the folder that holds the programs, downloading them first unless that has been done."""
    # Named for its contents, so that a release that needs other packages does not disturb one that is running.
    prefix = platformdirs.user_cache_path("missioncontrol") / f"programs-{zlib.crc32(repr(PACKAGES).encode()):08x}"
    # Packages embed their prefix, so the folder cannot be built elsewhere and renamed. A marker is written last.
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            _download(prefix)
            complete.touch()
    return prefix


def _download(prefix: Path) -> None:
    import asyncio

    import rattler

    packages = prefix.with_suffix(".download")

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            PACKAGES,
            gateway=rattler.Gateway(cache_dir=packages),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=packages, show_progress=True)

    print("Downloading PostgreSQL, Valkey and the agents' tools (about 55 MB, once).", file=sys.stderr)
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())
        raise DownloadFailed(f"Could not download programs from conda-forge; check the network: {cause}") from error
    finally:
        shutil.rmtree(packages, ignore_errors=True)
