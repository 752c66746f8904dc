import os
import subprocess
import sys

COMPARE = """
import importlib, pathlib
import missioncontrol.asgi
from agents.access.operations import OPERATIONS
from agents.policies import POLICIES

known = {*POLICIES, *OPERATIONS}
root = pathlib.Path(missioncontrol.__file__).parents[1]
for app in ("notifications", "agents", "missions", "chat", "ceo"):
    for file in (root / app).rglob("[!_]*.py"):
        if "(Policy)" in (text := file.read_text()) or "@operation" in text:
            importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
print(sorted({*POLICIES, *OPERATIONS} - known))
"""


def test_the_web_process_knows_every_policy_and_operation():
    """In a process of its own, since this one has loaded the jobs too."""
    result = subprocess.run([sys.executable, "-c", COMPARE], env=os.environ, capture_output=True, text=True)

    assert result.stdout == "[]\n", result.stderr
