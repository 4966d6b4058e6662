import logging
import os
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # for the tests that load it before edge
os.environ.setdefault("OMP_NUM_THREADS", "1")  # for BLAS and torch: each core runs its own tests

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--last-skipped", action="store_true", help="run what the last run skipped")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "shared" in getattr(item, "fixturenames", ()):
            item.add_marker("slow")
    if config.option.last_skipped:
        skipped = set(config.cache.get("edge/skipped", []))
        items[:] = [item for item in items if skipped & {item.nodeid, item.nodeid.split("::")[0]}]


def pytest_terminal_summary(terminalreporter, config):
    config.cache.set("edge/skipped", [x.nodeid for x in terminalreporter.stats.get("skipped", [])])


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, photos and streams that may lie beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """An exported model of red, green and blue, which no test may change."""
    from tests.support.models import colour_model

    return colour_model(tmp_path_factory.mktemp("colours") / "model")


@pytest.fixture(autouse=True)
def _own_data_home(monkeypatch, tmp_path_factory):
    """A run that serves the page keeps its history here, unless it is given one."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture(autouse=True)
def _fresh_log():
    """A command run in this process sets up the log, which the next test must not inherit."""
    logging.getLogger("edge").handlers.clear()
    logging.getLogger("edge").setLevel(logging.NOTSET)
