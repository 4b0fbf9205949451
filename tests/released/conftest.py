import subprocess
from pathlib import Path

import pytest

RELEASE = "1f60e1b"
"""The commit of 0.1.0."""


@pytest.fixture(scope="session")
def from_release():
    """Runs git with `{}` standing for 0.1.0's commit, and gives what it prints."""

    def git(*arguments):
        command = "git", *(argument.format(RELEASE) for argument in arguments)
        done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
        if done.returncode:
            pytest.skip("needs a clone with the project's history")
        return done.stdout

    return git
