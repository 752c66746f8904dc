"""The environment of the tests and of what they start: none of the developer's keys, servers or git habits."""

import os
import re

KEPT = re.compile(
    r"PATH|HOME|USER|LANG|TERM|TMPDIR|COLUMNS|CI|XDG_CACHE_HOME|PYENV_ROOT|RUSTUP_HOME|CARGO_HOME|NVM_DIR"
    r"|SSL_CERT_(FILE|DIR)|(PYTHON|PYTEST_|PLAYWRIGHT_|COVERAGE_).*"
)
GIT_CONFIG = "[user]\nname = Test Operator\nemail = operator@example.test\n[init]\ndefaultBranch = main\n"


def clean_environment(folder):
    """An environment whose data home and git configuration are in `folder`."""
    git_config = folder / "gitconfig"
    git_config.write_text(GIT_CONFIG)
    return {
        **{name: value for name, value in os.environ.items() if KEPT.fullmatch(name)},
        "MISSIONCONTROL_HOME": str(folder / "data home"),
        "GIT_CONFIG_GLOBAL": str(git_config),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
