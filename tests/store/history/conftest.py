import time
from contextlib import closing

import pytest

from tests.support.history import BIRDS, new_history


@pytest.fixture
def history(tmp_path):
    with closing(new_history(tmp_path / "h", BIRDS)) as history:
        yield history


@pytest.fixture
def zone(monkeypatch):
    """Sets this process's time zone until the end of the test."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()
