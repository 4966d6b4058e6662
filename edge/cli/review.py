"""`edge review`"""

import logging
import threading
import time
from contextlib import closing
from pathlib import Path

import click

from edge.cli.options import PATH
from edge.cli.stopping import Signals
from edge.core.errors import InputError

log = logging.getLogger(__name__)


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--web", metavar="HOST:PORT", default="127.0.0.1:8080", show_default=True)
def command(folder: Path, web: str) -> None:
    """Serve the page of a history with no camera, to look through its events and name them.

    Ctrl-C stops it. Each name is stored as it is given.
    """
    from pydantic import ValidationError

    from edge.config.outputs import WebConfig
    from edge.core.records import RunStatus
    from edge.recorder import Recorder
    from edge.store.history import History
    from edge.web.server import WebServer

    try:
        config = WebConfig(address=web)
    except ValidationError as error:
        raise InputError(f"--web: {error.errors()[0]['ctx']['error']}.") from None
    started_s, stopped = time.monotonic(), threading.Event()
    history = History.existing(folder, writable=True)
    if not history.database.writable:
        log.warning("This user may only read %s, so no name can be given.", folder)
    with closing(Recorder.for_review(history)) as recorder, Signals() as signals:

        def status() -> RunStatus:
            notices = tuple(filter(None, [recorder.notice]))
            return RunStatus("review", time.monotonic() - started_s, False, (), notices=notices)

        signals.call(stopped.set)
        with closing(WebServer(config, history.model.labels, {}, status, recorder)):
            stopped.wait()
