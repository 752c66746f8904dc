"""What a fake GitHub holds: a real bare repository, its pull requests, and what people and CI do to them."""

import itertools
from dataclasses import dataclass, field

from tests.fakes.github_wire import MOMENT, answer
from tests.repositories import Repository


@dataclass
class PullRequest:
    number: int
    head: str
    base: str
    title: str
    body: str
    state: str = "open"
    sha: str = ""
    commits: int = 1
    merged_as: str | None = None
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)


class Hosted:
    """`acme/shop`. `person` is a teammate's clone of it."""

    def __init__(self, folder, files):
        self.person = Repository.create(folder / "person", files)
        self.bare = Repository(folder / "acme" / "shop.git")
        self.person.git("clone", "--quiet", "--bare", ".", str(self.bare.path))
        self.bare.git("config", "receive.denyNonFastForwards", "true")
        self.url = self.bare.path.as_uri()
        self.person.git("remote", "add", "origin", self.url)
        self.pulls = []
        self.access = {"maria": "write", "root": "admin", "reader": "read"}
        self.check_runs, self.statuses, self.annotations = {}, {}, {}
        self._ids = itertools.count(1000)

    def tip(self, branch="main"):
        return self.bare.git("rev-parse", "--quiet", "--verify", f"refs/heads/{branch}", check=False)

    def read(self, path, branch="main"):
        return Repository(self.bare.path, branch).read(path)

    def files(self, branch="main"):
        return set(self.bare.git("ls-tree", "-r", "--name-only", branch).split())

    def branches(self):
        return self.bare.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def push(self, files, branch="main"):
        self._switch(branch)
        commit = self.person.commit(files)
        self.person.git("push", "--quiet", "origin", f"HEAD:{branch}")
        return commit

    def delete(self, branch):
        self.bare.git("update-ref", "-d", f"refs/heads/{branch}")

    def merge_branch(self, branch, method="merge", base="main"):
        self._switch(branch if method == "rebase" else base)
        if method == "rebase":
            self.person.git("rebase", "--quiet", "--force-rebase", f"origin/{base}")
        elif method == "squash":
            self.person.git("merge", "--squash", f"origin/{branch}")
            self.person.git("commit", "-m", "Squashed")
        else:
            self.person.git("merge", "--no-ff", f"origin/{branch}")
        self.person.git("push", "--quiet", "origin", f"HEAD:{base}")
        return self.tip(base)

    def merge(self, pull, method="merge"):
        """Press the button, in a repository that deletes merged branches."""
        self.refresh(pull)
        pull.merged_as, pull.state = self.merge_branch(pull.head, method, pull.base), "closed"
        self.delete(pull.head)
        return pull.merged_as

    def review(self, pull, login, state, body="", comments=()):
        review_id, user = next(self._ids), {"login": login}
        pull.reviews.append(answer("PullRequestReview", id=review_id, user=user, state=state, body=body))
        for path, line, text in comments:
            fields = {"pull_request_review_id": review_id, "path": path, "line": line, "body": text}
            pull.comments.append(answer("PullRequestReviewComment", id=next(self._ids), user=user, **fields))

    def finish_check(self, commit, name, conclusion, summary=None, annotations=()):
        run_id, output = next(self._ids), {"summary": summary, "annotations_count": len(annotations)}
        fields = {"name": name, "status": "completed", "conclusion": conclusion, "output": output}
        self.check_runs.setdefault(commit, {})[name] = answer("CheckRun", id=run_id, head_sha=commit, **fields)
        self.annotations[run_id] = [
            answer("CheckAnnotation", path=path, start_line=line, message=text) for path, line, text in annotations
        ]

    def set_status(self, commit, context, state, description=None):
        fields = {"context": context, "state": state, "description": description}
        self.statuses.setdefault(commit, {})[context] = answer("SimpleCommitStatus", id=next(self._ids), **fields)

    def refresh(self, pull):
        if pull.state == "open" and (sha := self.tip(pull.head)):
            pull.sha, pull.commits = sha, int(self.bare.git("rev-list", "--count", f"{pull.base}..{sha}"))
            self.bare.git("update-ref", f"refs/pull/{pull.number}/head", sha)

    def describe(self, pull, schema="PullRequest"):
        self.refresh(pull)
        fields = {
            "html_url": f"https://github.example/acme/shop/pull/{pull.number}",
            "head": {"ref": pull.head, "sha": pull.sha},
            "base": {"ref": pull.base, "sha": self.tip(pull.base)},
            "merged_at": MOMENT if pull.merged_as else None,
            "merge_commit_sha": pull.merged_as or "f" * 40,  # Until then, that of a trial merge.
        }
        if schema == "PullRequest":
            clashes = "CONFLICT" in self.bare.git("merge-tree", "--write-tree", pull.base, pull.sha, check=False)
            mergeable = not clashes if pull.state == "open" else None
            fields |= {"merged": bool(pull.merged_as), "mergeable": mergeable, "commits": pull.commits}
        return answer(schema, number=pull.number, state=pull.state, title=pull.title, body=pull.body, **fields)

    def _switch(self, branch):
        self.person.git("fetch", "--quiet", "origin")
        self.person.git("checkout", "--quiet", "--detach", f"origin/{branch}")
