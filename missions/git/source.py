"""The operator's repository, at a path or a URL: finding it, judging it and reading its branch."""

import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from missions.git.command import TRANSFER_TIME_LIMIT, Git, Output, as_text
from missions.git.errors import GitError, MustWait, Rejected, Unsuitable
from missions.git.store import OBJECT_ID, Store

OLDEST_GIT = (2, 38)  # The first with `merge-tree --write-tree`.
CONTACT_SECONDS = 60
URL = re.compile(r"(https?|ssh|git|file)://[^-\s].*|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)[^-\s].*")
REFUSAL = re.compile(
    r"authentication failed|could not read (username|password)|permission denied|permission to .* denied"
    r"|access denied|host key verification failed|repository .*not found|returned error: 40[134]"
    r"|does not appear to be a git repository|not allowed|\[remote rejected\]",
    re.IGNORECASE,
)
PASSING_REFUSAL = re.compile(r"cannot lock ref|failed to (update ref|lock)|unpacker error")
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")


@dataclass(frozen=True)
class Source:
    location: str
    branch: str
    remote: bool
    aside: bool = False  # Not the branch that tasks are built on.

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"


def is_remote(location: str) -> bool:
    return not location.startswith("/")


def git_in(folder: Path) -> Git:
    """Git in one of the operator's folders. If its repository is gone, git must not settle for an enclosing one."""
    return Git(folder, {"GIT_CEILING_DIRECTORIES": str(folder.parent)}, as_operator=True)


def transport(store: Store) -> Git:
    """Git in the private clone with the operator's credentials, for talking to the source."""
    settings = {"fetch.writeCommitGraph": "false", "http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
    return replace(store.git, as_operator=True, settings=settings)


def explain_failure(source: Source, output: Output) -> GitError:
    """Tell a refusal, which needs the operator, from trouble that may pass."""
    said = f"{output.reason} {' '.join(re.findall(r'.remote rejected.*', as_text(output.data)))}".strip()
    if source.remote and REFUSAL.search(said) and not PASSING_REFUSAL.search(said):
        return Rejected(
            f"{source.location} refused access: {said} Check that your git credentials work there without a prompt, "
            "and that the branch's protection rules allow a direct push."
        )
    return MustWait(f"{source.location} cannot be reached just now: {said}")


def read_tip(store: Store, source: Source) -> str:
    if tip := find_tip(store, source):
        return tip
    raise Rejected(f"{source.location} has no branch {source.branch}. Restore it, or change the project's branch.")


def find_tip(store: Store, source: Source) -> str:
    if source.remote:
        output = transport(store).run("ls-remote", "--", source.location, source.ref, ok=None, seconds=CONTACT_SECONDS)
    else:
        listing = ("for-each-ref", "--format=%(objectname)%09%(refname)", source.ref)
        output = git_in(Path(source.location)).run(*listing, ok=None)
    if output.status:
        raise explain_failure(source, output)
    return _parse_refs(output).get(source.ref, "")


def fetch(store: Store, source: Source, wanted: str, *options: str) -> None:
    output = transport(store).run(*FETCH, *options, "--", source.location, wanted, ok=None, seconds=TRANSFER_TIME_LIMIT)
    if output.status:
        raise explain_failure(source, output)


def inspect_source(repo: str, branch: str = "") -> Source:
    """Turn what the operator typed into a source that Mission Control can work with, or say how to fix it."""
    repo = repo.strip()
    if not repo or not (repo + branch).isprintable():
        raise Unsuitable("Give the path or URL of a git repository, without control characters in it or the branch.")
    require_recent_git()
    try:
        path = Path(repo).expanduser()
        exists = path.exists()
    except (OSError, RuntimeError) as error:
        raise Unsuitable(f"{repo} cannot be opened: {error}") from None
    try:
        if exists:
            return _inspect_path(path.resolve(), branch)
        if URL.fullmatch(repo):
            return _inspect_url(repo, branch)
    except GitError as error:
        raise Unsuitable(str(error)) from None
    raise Unsuitable(f"{repo} is neither an existing folder nor an https, ssh, git or file URL.")


def require_recent_git() -> str:
    version = Git(Path("/")).run("version").line
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        raise Unsuitable(f"This is {version}. Install git {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or newer.")
    return version


def _inspect_path(path: Path, branch: str) -> Source:
    git = Git(path, as_operator=True)
    found = git.run("rev-parse", "--is-shallow-repository", ok=None)
    if found.status:
        fix = " Run `git init` there and make a first commit." if "not a git repository" in found.stderr else ""
        raise Unsuitable(f"{path} is not a usable git repository: {found.reason.rstrip('.')}.{fix}")
    if found.line == "true":
        raise Unsuitable(f"{path} is a shallow clone. Run `git fetch --unshallow` there.")
    if git.run("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$", ok=(0, 1)).data:
        raise Unsuitable(f"{path} is a partial clone. Clone it again without --filter, or register its URL.")
    location = _find_root(git)
    refs = _parse_refs(git.run("for-each-ref", "--format=%(objectname)%09%(refname)", "refs/heads/"))
    head = git.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).line
    source = Source(location, _choose_branch(location, refs, head, branch), remote=False)
    _require_plain_files(git_in(Path(location)), source, refs[source.ref])
    return source


def _find_root(git: Git) -> str:
    """The main checkout, which outlasts any linked worktree, or the folder of a bare repository."""
    common = Path(git.run("rev-parse", "--path-format=absolute", "--git-common-dir").line)
    if common.name == ".git":
        return str(common.parent)
    is_main = git.run("rev-parse", "--absolute-git-dir").line == str(common)
    return (is_main and git.run("rev-parse", "--show-toplevel", ok=None).line) or str(common)


def _inspect_url(url: str, branch: str) -> Source:
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        arguments = ("ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*")
        listing = transport(store).run(*arguments, ok=None, seconds=CONTACT_SECONDS)
        if listing.status:
            raise explain_failure(Source(url, branch, remote=True), listing)
        head = re.search(r"^ref: (\S+)\tHEAD$", listing.line, re.MULTILINE)
        refs = _parse_refs(listing)
        source = Source(url, _choose_branch(url, refs, head[1] if head else "", branch), remote=True)
        fetch(store, source, refs[source.ref], "--depth=1")
        _require_plain_files(store.git, source, refs[source.ref])
    return source


def _parse_refs(output: Output) -> dict[str, str]:
    pairs = (line.partition("\t") for line in as_text(output.data).split("\n"))
    return {ref: commit for commit, _, ref in pairs if ref.startswith("refs/heads/")}


def _choose_branch(location: str, refs: dict[str, str], head: str, wanted: str) -> str:
    branches = [ref.removeprefix("refs/heads/") for ref in refs]
    if not branches:
        raise Unsuitable(f"{location} has no commits on any branch. Make a first commit there.")
    if not all(map(OBJECT_ID.fullmatch, refs.values())):
        raise Unsuitable(f"{location} uses SHA-256 object names. Register a SHA-1 copy of it.")
    candidates = [wanted] if wanted else [head, "main", "master", *(branches if len(branches) == 1 else [])]
    for candidate in candidates:
        if (name := candidate.removeprefix("refs/heads/")) in branches:
            return name
    problem = f"has no branch {wanted}" if wanted else "is not on a branch"
    raise Unsuitable(f"{location} {problem}. Name one of its branches: {', '.join(branches[:10])}.")


def _require_plain_files(git: Git, source: Source, commit: str) -> None:
    """Refuse a tree whose real content lives somewhere that a private clone does not have."""
    for record in git.run("ls-tree", "-r", "-z", commit).fields:
        header, _, name = record.partition(b"\t")
        if header.startswith(b"160000"):
            raise Unsuitable(
                f"{source.location} has a submodule at {as_text(name)}, and submodules are not supported. "
                "Bring it in with `git subtree`, or register a branch without it."
            )
        if name.rpartition(b"/")[2] != b".gitattributes":
            continue
        rules = git.run("cat-file", "blob", header.split()[2].decode()).data
        if used := re.search(rb"^[^#\n]*\sfilter=(lfs|git-crypt|crypt)\b", rules, re.MULTILINE):
            tool, fix = (
                ("Git LFS", "Move the files into git with `git lfs migrate export`")
                if used[1] == b"lfs"
                else ("an encrypting filter", "Move the encrypted files out of the repository")
            )
            raise Unsuitable(
                f"{source.location} uses {tool} (see {as_text(name)}), which is not supported. "
                f"{fix}, or register a branch without them."
            )
