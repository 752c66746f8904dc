import json

import pytest

from agents.models import Project
from missions.git import Clone
from missions.protection import deleted_tests, protected_changes
from tests.repositories import Repository


@pytest.fixture
def change(tmp_path):
    def make(before, after):
        repo = Repository.create(tmp_path / "repo", before)
        base, work = repo.tip(), repo.commit(after)
        clone = Clone(tmp_path / "data", str(repo.path), "main")
        clone.tip()
        return clone, base, work

    return make


def protected(clone, base, work, check="", setup="", patterns=()):
    project = Project(check_command=check, setup_command=setup, protected_paths=patterns)
    return set(protected_changes(project, clone, base, work))


def deleted(clone, base, work):
    return deleted_tests(clone.changes(base, work), clone.diff(base, work, 100_000))


def test_ci_instructions_runner_settings_and_the_projects_own_patterns_are_protected(change):
    guarded = {".github/workflows/a.yml", "web/agents.md", "tests/conftest.py", ".cargo/config.toml"}
    guarded |= {"db/migrations/1.sql", "a/b.pem", "infra/main.tf"}
    ordinary = {"app.py", "tests/test_app.py", "docs/.ci/x", "other/db/migrations/1.sql"}
    edit = change({}, dict.fromkeys(guarded | ordinary, "x"))
    assert protected(*edit, patterns=["db/migrations/", "*.pem", "infra/**/*.tf", ""]) == guarded


def test_scripts_that_the_commands_run_are_protected_but_their_arguments_are_not(change):
    guarded = {"ci/all", "ci/inner.sh", "web/lint.js", "setup.sh", "pytest.py", "strict.ini", "Makefile", "ci/make"}
    ordinary = {"tests/test_a.py", "requirements.txt", "app.py"}
    edit = change({"ci/all": "#!/bin/sh\nbash -e ci/inner.sh\n"}, dict.fromkeys(guarded | ordinary, "x"))
    check = "A=1 ./ci/all app.py; python3 -m pytest -c strict.ini tests/test_a.py && make x && cd web && node lint.js"
    assert protected(*edit, check, "pip install -r requirements.txt && bash -c 'sh setup.sh'; ci/make") == guarded


MAKEFILE = """PYTHON ?= python3
.PHONY: test
test: lint  # Not serve.
\t@$(PYTHON) tools/run.py \\
\t    app.py
\t$(MAKE) docs
lint: ; ruff check app.py
docs: test
\t-sh docs.sh
serve:
\t$(PYTHON) app.py
"""


@pytest.mark.parametrize("check", ['PATH="$PWD/.venv/bin:$PATH" make test', "make -j 2"])
def test_what_a_make_target_runs_is_protected_but_what_other_targets_run_is_not(change, check):
    guarded = {"tools/run.py", "ruff.toml", "docs.sh"}
    assert protected(*change({"Makefile": MAKEFILE}, dict.fromkeys(guarded | {"app.py"}, "x")), check) == guarded


@pytest.mark.parametrize(
    ("check", "guarded"),
    [
        ("make test", {"root.sh"}),
        ("/usr/bin/make test", {"root.sh"}),
        ("make -C sub test", {"sub/run.sh"}),
        ("make --directory=sub", {"sub/run.sh"}),
        ("make -f ci.rules test", {"ci.sh", "ci.rules"}),
        ("make -Csub -f ../ci.rules test", {"sub/ci.sh", "ci.rules"}),
    ],
)
def test_make_is_followed_into_the_file_that_it_reads_and_what_it_compiles_is_ordinary_work(change, check, guarded):
    makefiles = {"Makefile": "test:\n\tcc -c main.c\n\tsh root.sh\n", "sub/Makefile": "test:\n\tsh run.sh\n"}
    edited = dict.fromkeys(["main.c", "root.sh", "ci.sh", "sub/ci.sh", "sub/run.sh", "ci.rules"], "x")
    assert protected(*change(makefiles | {"ci.rules": "test:\n\tsh ci.sh\n"}, edited), check) == guarded


def test_a_program_that_is_too_large_to_read_is_protected_and_holds_up_nothing_else(change, monkeypatch):
    monkeypatch.setattr("missions.git.files.FILE_BYTES", 10)
    edit = change({"bin/tester": "x" * 11}, {"bin/tester": "y", "app.py": "x"})
    assert protected(*edit, "bin/tester") == {"bin/tester"}


def package(**scripts):
    return json.dumps({"scripts": {"test": "npm run unit", "unit": "node run.js test.js", **scripts}})


@pytest.mark.parametrize(
    ("path", "before", "after", "is_protected"),
    [
        ("pyproject.toml", "[tool.pytest]\na = 1", "[project]\ndependencies = ['x']\n[tool.pytest]\na=1", False),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '--co'", True),
        ("pyproject.toml", "", "[tool.ruff]\nexclude = ['*']", True),
        ("pyproject.toml", "[tool.pytest]\na = 1", "[broken", True),
        ("setup.cfg", "[metadata]\nname = a", "[metadata]\nname = b", False),
        ("setup.cfg", "", "[tool:pytest]\naddopts = --co", True),
        ("package.json", package(), package(start="serve"), False),
        ("package.json", package(), package(unit="true"), True),
        ("package.json", package(), package(pretest="rm test.js"), True),
        ("package.json", package(), package(postinstall="rm test.js"), True),
        ("run.js", "a", "b", True),
        ("test.js", "a", "b", False),
    ],
)
def test_only_the_parts_of_a_manifest_that_steer_the_checks_are_protected(change, path, before, after, is_protected):
    edit = change({"package.json": package(), path: before}, {path: after})
    assert protected(*edit, "ruff check && npm test", "npm ci") == ({path} if is_protected else set())


def test_removed_tests_are_listed_and_moved_or_edited_ones_are_not(change):
    before = {
        "tests/test_gone.py": "def test_whole_file():\n    assert 1 + 1 == 2\n",
        "tests/test_a.py": "def test_removed(): ...\ndef test_moved(): ...\ndef test_edited(): ...\n",
        "tests/test_old.py": "def test_renamed_file(): ...\n",
        "tests/test_hidden.py": "def test_no_longer_collected(): ...\n",
        "a.test.js": "it('adds', f)\nit('is skipped', f)\n",
        "lib.rs": "#[test]\nfn first() {}\n#[test]\nfn second() {}\n",
        "app.py": "x = 1\n",
    }
    after = {
        "tests/test_gone.py": None,
        "tests/test_a.py": "def test_edited(db): ...\n",
        "tests/test_b.py": "import os\ndef test_moved(): ...\n",
        "tests/test_old.py": None,
        "tests/test_new.py": before["tests/test_old.py"],
        "tests/test_hidden.py": None,
        "tests/hidden.py": before["tests/test_hidden.py"],
        "a.test.js": "it('adds', f)\nit.skip('is skipped', f)\n",
        "lib.rs": "#[test]\nfn first() {}\n",
        "app.py": None,
    }
    assert deleted(*change(before, after)) == [
        "tests/test_gone.py",
        "tests/test_hidden.py",
        "a.test.js: is skipped",
        "lib.rs: second",
        "tests/test_a.py: test_removed",
    ]
