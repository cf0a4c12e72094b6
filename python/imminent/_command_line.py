"""The `imminent` command, for model files and for scripts."""

from __future__ import annotations

import signal
import sys
from typing import NoReturn

from imminent import _native


def main(build: object = None) -> NoReturn:
    """Execute the command in `sys.argv`, such as `run` or `sweep`, and exit.

    `build` is a function that returns a model or a `Scenario`. `--set` and `--vary` give it its keyword
    parameters. Without `build`, the commands take a model file.
    """
    recipe, program = None, "imminent"
    if build is not None:
        from imminent._factory import Source

        recipe, program = Source(build).create_recipe(), sys.argv[0]
    # The commands handle Ctrl-C themselves, and write to the file descriptors directly.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.stdout.flush()
    sys.exit(_native.run_command_line([program, *sys.argv[1:]], recipe))
