"""The parts of GitHub's answers that are used."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from missioncontrol import limits

Words = Annotated[
    str, BeforeValidator(lambda text: text or ""), AfterValidator(lambda text: limits.cut(text.replace("\0", ""), 8000))
]
Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


class Side(BaseModel):
    ref: str
    sha: Sha


class Pull(BaseModel):
    """A list of pull requests leaves out `mergeable` and `commits`."""

    number: int
    html_url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    state: str
    head: Side
    base: Side
    merged_at: str | None
    merge_commit_sha: Sha | None
    mergeable: bool | None = None
    commits: int = 1


class User(BaseModel):
    login: str


class Review(BaseModel):
    id: int
    user: User | None
    state: str
    body: Words


class LineComment(BaseModel):
    pull_request_review_id: int | None
    path: Words
    line: int | None = None
    original_line: int | None = None
    body: Words


class Output(BaseModel):
    title: Words
    summary: Words
    text: Words
    annotations_count: int


class CheckRun(BaseModel):
    id: int
    name: Words
    conclusion: str | None
    html_url: Words
    output: Output


class Annotation(BaseModel):
    path: Words
    start_line: int
    message: Words


class CommitStatus(BaseModel):
    id: int
    context: Words
    state: str
    description: Words
    target_url: Words


class Access(BaseModel):
    permission: str
