import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real footage."""
    if "SKYSPECK_DATA" not in os.environ:
        pytest.skip("needs real footage: set SKYSPECK_DATA to its folder")
    return Path(os.environ["SKYSPECK_DATA"])
