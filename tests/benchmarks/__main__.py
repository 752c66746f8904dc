"""Print the figures of the named benchmarks, or of all but the long ones, as a Markdown table."""

import importlib
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

NAMES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"]
ON_REQUEST = ("sizing", "soak")


def main(arguments):
    if arguments[:1] == ["--only"]:
        with tempfile.TemporaryDirectory(prefix="missioncontrol-benchmark-") as folder:
            for figure in importlib.import_module(f"tests.benchmarks.{arguments[1]}").measure(Path(folder)):
                print(figure.row(), flush=True)
        return 0
    if unknown := set(arguments) - set(NAMES):
        return f"There is no benchmark called {unknown.pop()}. There are {', '.join(NAMES)}."
    print("| Measure | Result | Goal | |\n|---|---|---|---|", flush=True)
    chosen = arguments or [name for name in NAMES if name not in ON_REQUEST]
    return max(subprocess.call([sys.executable, "-m", "tests.benchmarks", "--only", name]) for name in chosen)


sys.exit(main(sys.argv[1:]))
