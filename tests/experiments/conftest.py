import json

import pytest

from skyspeck.experiments import results


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(results, "RESAMPLES", 5)


@pytest.fixture
def saved():
    """The rows of a saved table, by name."""

    def read(out, experiment):
        rows = json.loads((out / f"{experiment}.json").read_bytes())["rows"]
        return {row["name"]: row for row in rows}

    return read
