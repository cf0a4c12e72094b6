import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


@pytest.fixture
def run_python(tmp_path):
    """Return a function that runs the interpreter in `tmp_path`, where it can import the test models."""
    search_path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])

    def run(*arguments, code=None, exit_code=0):
        if code is not None:
            (tmp_path / "script.py").write_text(textwrap.dedent(code))
            arguments = ("script.py", *arguments)
        process = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": search_path},
            capture_output=True,
            text=True,
            timeout=40,
        )
        assert "panicked" not in process.stderr
        assert process.returncode == exit_code, process.stdout + process.stderr
        return process

    return run
