"""Keeps the module names of commit 9f3c191 importable, as other names for today's modules."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_FROM_THE_ROOT = {
    "core": "errors limits names progress protocols records samples storage tables",
    "run": "camera classifier feed monitor pipeline preflight systemd",
    "store": "prior_file scores state",
    "training": "calibrate export quantise",
    "video": "photo_sets",
}
MOVED = {
    f"edge.{name}": f"edge.{folder}.{name}"
    for folder, names in _FROM_THE_ROOT.items()
    for name in names.split()
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
