"""How a project's set-up and check commands are run, so that no step of them can fail unnoticed."""

import re

from missioncontrol.errors import Invalid

STRICT_SHELL = ("/usr/bin/env", "bash", "--norc", "-eo", "pipefail")
CONTINUATION = re.compile(r"\\\n|(?<=[&|])\s*\n")
QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|<<-?\s*['"]?(\w+).*?\n\s*\1\b|(?<!\S)#[^\n]*""", re.DOTALL)
CLOSING = re.compile(r"(?:[\n;]\s*(?:fi|esac|[})]))+\s*\Z")
# Even with -e, the shell goes on when these fail.
LENIENT = re.compile(r"(?!(?:if|elif|while|until)\b)(?!.*\|\|)(?:!\s|.*&&)")


def require_strict(field: str, command: str) -> None:
    bare = CONTINUATION.sub(" ", QUOTED.sub(lambda found: " " if found[0] == "\\\n" else "", command))
    steps = [step.strip() for step in re.split(r"[\n;]", CLOSING.sub("", bare)) if step.strip()]
    if step := next(filter(LENIENT.match, steps[:-1]), ""):
        advice = "Give each command a line of its own, or end that one with `|| exit 1`."
        raise Invalid(**{field: f"The shell would go on after a failure in `{step[:80]}`. {advice}"})
