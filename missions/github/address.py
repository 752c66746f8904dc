"""Which repository a project is on GitHub, and which token may be sent there."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from agents.models import Project
from missioncontrol.errors import Invalid

PUBLIC_API = "https://api.github.com"
API_ROOT = re.compile(r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1|\[::1\]))(:[1-9]\d{0,3}\d?)?(/[\w.-]+)*")
ON_GITHUB_COM = re.compile(r"(\w+://)?([^/]*@)?(www\.|ssh\.)?github\.com[:/]", re.IGNORECASE)
OWNER_AND_NAME = re.compile(r"[:/](\w[\w.-]*)/(?!\.\.?/*\Z)([\w.-]+?)(?:\.git)?/*\Z", re.ASCII)


@dataclass(frozen=True)
class Address:
    root: str
    owner: str
    name: str
    token: str = field(repr=False)


def address_of(project: Project) -> Address:
    owner, name = _owner_and_name(project.repo)
    return Address(project.github_api_url, owner, name, project.github_token or _token_from_environment(project))


def settle_address(project: Project, stored: Project | None) -> None:
    """Check a project's GitHub settings. The API root is written down, so that a token stays with its host."""
    root = project.github_api_url.rstrip("/")
    if not root and (project.landing == Project.Landing.PULL_REQUEST or project.github_token):
        root = PUBLIC_API if ON_GITHUB_COM.match(project.repo) else _root_from_environment()
        if root == PUBLIC_API and not ON_GITHUB_COM.match(project.repo):
            raise Invalid(github_api_url="The repository is not on github.com. Give its API root: https://HOST/api/v3.")
    if root and not API_ROOT.fullmatch(root):
        raise Invalid(github_api_url="Give an https URL such as https://HOST/api/v3, without a password or a query.")
    keeps_token = stored and stored.github_token and stored.github_token == project.github_token
    if stored and keeps_token and urlsplit(stored.github_api_url)[:2] != urlsplit(root)[:2]:
        raise Invalid(github_token=f"The stored token is for {stored.github_api_url}. Give another, or an empty one.")
    project.github_api_url = root
    if project.landing == Project.Landing.PULL_REQUEST and not address_of(project).token:
        raise Invalid(github_token=explain_missing_token(root))


def explain_missing_token(root: str) -> str:
    variables = "GITHUB_TOKEN" if root == PUBLIC_API else f"GITHUB_TOKEN and GITHUB_API_URL={root}"
    return f"Pull requests need a token for {root}. Set the project's github_token, or start with {variables} set."


def _owner_and_name(repo: str) -> tuple[str, str]:
    if match := OWNER_AND_NAME.search(repo):
        return match[1], match[2]
    raise Invalid(repo="Pull requests need a URL that ends in OWNER/NAME.")


def _root_from_environment() -> str:
    return os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or PUBLIC_API


def _token_from_environment(project: Project) -> str:
    if project.github_api_url != _root_from_environment():
        return ""
    return (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN", "")).strip()
