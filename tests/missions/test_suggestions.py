import pytest

from missions.git import Clone
from missions.suggestions import Suggestion, suggest_commands
from tests.repositories import Repository

PIP = "python3 -m venv .venv && .venv/bin/python -m pip install"
PYTEST = ".venv/bin/python -m pytest"
MAKE_IN_VENV = 'PATH="$PWD/.venv/bin:$PATH" make test'
PROJECT = {"pyproject.toml": "[project.optional-dependencies]\ntest = []\n", "tests/test_a.py": ""}
PACKAGE = {"package.json": '{"scripts": {"test": "jest"}}'}


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        (PROJECT, f"{PIP} -e '.[test]' pytest", PYTEST),
        ({"setup.py": "setup(extras_require={'dev': []})"}, f"{PIP} -e '.[dev]'", ""),
        ({"test_a.py": ""}, f"{PIP} pytest", PYTEST),
        (
            {"requirements.txt": "django", "manage.py": "", "shop/tests.py": ""},
            f"{PIP} -r requirements.txt",
            ".venv/bin/python manage.py test",
        ),
        ({**PROJECT, "uv.lock": ""}, "uv sync --frozen --extra test && uv pip install pytest", PYTEST),
        ({"poetry.lock": ""}, "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", ""),
        (PACKAGE, "npm install --no-package-lock", "CI=true npm test"),
        ({**PACKAGE, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "CI=true pnpm test"),
        ({**PACKAGE, "yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable", "CI=true yarn test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}', "package-lock.json": ""}, "npm ci", ""),
        ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked", "cargo test --workspace --offline --locked"),
        (
            {**PACKAGE, "go.mod": ""},
            "npm install --no-package-lock && go mod download",
            "CI=true npm test && go test ./...",
        ),
        (
            {"package.json": '{"scripts": {"test": "tape", "posttest": "npm audit"}}', "package-lock.json": ""},
            "npm ci",
            "npm run pretest --if-present && CI=true npm test --ignore-scripts",
        ),
        ({**PROJECT, "Makefile": "test: lint\n\tpytest -q\n"}, f"{PIP} -e '.[test]' pytest", MAKE_IN_VENV),
        ({"test_a.py": "", "Makefile": "test:\n\tpython -m unittest\n"}, "python3 -m venv .venv", MAKE_IN_VENV),
        ({**PACKAGE, "makefile": "all test:\n\tjest\n"}, "npm install --no-package-lock", "CI=true make test"),
        ({"test_a.py": "", "Makefile": "test: up\n\tpytest\nup:\n\t@docker compose up\n"}, f"{PIP} pytest", PYTEST),
        ({"test_a.py": "", "Makefile": "check:\n\truff check\n"}, f"{PIP} pytest", PYTEST),
        ({"Makefile": "test := 1\ncheck: all\n"}, "", "make check"),
        ({"pyproject.toml": b"[\xff", "README": ""}, "", ""),
    ],
)
def test_commands_are_suggested_from_the_repositorys_files(tmp_path, files, setup, check):
    repo = Repository.create(tmp_path / "repo", files)
    clone = Clone(tmp_path / "data", str(repo.path), "main")
    assert suggest_commands(clone.files(clone.tip())) == Suggestion(setup, check)
