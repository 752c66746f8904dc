"""The entry of the `missioncontrol` command, most of whose time goes into starting and ending Python."""

import gc
import os


def run() -> None:
    # Typer validates with pydantic, which would look for plugins in every installed package.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    gc.set_threshold(100_000)  # Imports make many lasting objects and little garbage.
    from missioncontrol.cli import main

    try:
        main(prog_name="missioncontrol")
    finally:
        gc.freeze()  # Or they would all be taken apart on the way out.


if __name__ == "__main__":
    run()
