"""Finds what would stop a run, and says how to fix it."""

from collections.abc import Iterator
from pathlib import Path

from edge.core.errors import InputError
from edge.doctor.finding import Finding
from edge.doctor.machine import LIBRARIES, check_gpu, check_software


def examine(config_path: Path | None = None) -> Iterator[Finding]:
    """The machine's findings, and then the config's. A camera's may take some seconds."""
    software = list(check_software())
    yield from software
    if config_path is None:
        yield from check_gpu("auto")
    elif any(f.verdict == "FAIL" and f.subject in LIBRARIES for f in software):
        yield from check_gpu("auto")
        yield Finding("note", "Config", "not checked until the libraries above load")
    else:
        yield from _examine_config(config_path)


def _examine_config(path: Path) -> Iterator[Finding]:
    from edge.config.loading import load_config
    from edge.doctor.site import check_site

    try:
        config = load_config(path)
    except InputError as error:
        yield from check_gpu("auto")
        fix = "Correct it, and run this again to check its model, cameras and outputs."
        yield Finding("FAIL", "Config", str(error), fix, bad_input=True)
        return
    yield from check_gpu(config.backend)
    yield Finding("ok", "Config", str(path))
    yield from check_site(config)
