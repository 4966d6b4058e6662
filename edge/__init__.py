"""An image classifier on a camera that learns which classes its site sees."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from edge.core.errors import EdgeError, InputError, RunError

if TYPE_CHECKING:
    from edge.decide.decider import Decider
    from edge.priors.calibration import Calibration
    from edge.priors.rules import ClassRules
    from edge.priors.tracker import Decision, PriorTracker

__version__ = "0.2.0"
__all__ = [
    "Calibration",
    "ClassRules",
    "Decider",
    "Decision",
    "EdgeError",
    "InputError",
    "PriorTracker",
    "RunError",
]

# ONNX Runtime keeps a device id and reports to its maker, unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use, so that `edge --help` does not wait for SciPy.
_HOMES = {
    "Calibration": "priors.calibration",
    "ClassRules": "priors.rules",
    "Decider": "decide.decider",
    "Decision": "priors.tracker",
    "PriorTracker": "priors.tracker",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"edge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
