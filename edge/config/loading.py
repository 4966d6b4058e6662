"""Joins a config file and the command's flags, and says what is wrong with them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from edge.config.defaults import completed
from edge.config.document import Document, Keys
from edge.config.fields import Section, is_off
from edge.config.project import Project
from edge.config.schema import RunConfig
from edge.config.watching import Watching
from edge.core.errors import InputError, suggest
from edge.core.limits import MAX_CAMERAS

S = TypeVar("S", bound=Section)

FLAG_KEYS: dict[str, Keys] = {
    "model": ("model",),
    "source": ("source",),
    "backend": ("backend",),
    "threads": ("threads",),
    "gate": ("gate",),
    "card": ("card",),
    "camera_folders": ("camera_folders",),
    "verify_tls": ("verify_tls",),
    "method": ("tracker", "method"),
    "window": ("tracker", "window"),
    "solve_every": ("tracker", "solve_every"),
    "reject_below": ("tracker", "reject_below"),
    "reject_unknown": ("tracker", "reject_unknown"),
    "history": ("history", "folder"),
    "goal": ("tracker", "goal"),
    "start_prior": ("tracker", "start_prior"),
    "state": ("state",),
    "record": ("record",),
    "output": ("output", "path"),
    "web": ("web", "address"),
    "webhook": ("webhook", "url"),
}
CAUSES_FIRST = {"extra_forbidden": 0, "value_error": 1}


def load_config(path: Path | None, **flags: Any) -> RunConfig:
    """The config in `path`, with each given flag in place of its key. Sources may be several."""
    document = Document(path)
    flags = {flag: value for flag, value in flags.items() if value not in (None, ())}
    if isinstance(sources := flags.get("source"), list | tuple) and len(sources) == 1:
        [flags["source"]] = sources
    for key in document.anchored:
        if key.lower() not in RunConfig.model_fields:
            del document.values[key]  # it is there only for other keys to repeat
    return completed(_validated(RunConfig, document, flags))


def load_project(path: Path) -> Project:
    return _validated(Project, Document(path), {})


def _validated(schema: type[S], document: Document, flags: Mapping[str, Any]) -> S:
    folder = document.path.parent if document.path else ""
    context = {"folder": folder, "flags": [FLAG_KEYS[flag][-1] for flag in flags]}
    try:
        return schema.model_validate(_with_flags(document.values, flags), context=context)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing. The misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: CAUSES_FIRST.get(fault["type"], 2))
        keys = tuple(str(key).lower() for key in fault["loc"])
        place = _flag(keys, flags) or _line(keys, document)
        raise InputError(
            f"{place}{_explain(fault, schema).rstrip('.')}.".replace("?.", "?")
        ) from None


def _with_flags(values: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    merged = _lowered(values)
    for flag, value in flags.items():
        outer, key = FLAG_KEYS[flag][0], FLAG_KEYS[flag][-1]
        section = merged.get(outer)
        if outer == key or (outer == flag and is_off(value)):
            merged[outer] = value
        elif outer == flag or isinstance(section, dict | None):  # else it is refused as it stands
            merged[outer] = _lowered(section) | {key: value}
    if "source" in flags:
        merged.pop("cameras", None)
        if isinstance(sources := merged["source"], list | tuple):
            del merged["source"]
            merged["cameras"] = {f"camera{n}": uri for n, uri in enumerate(sources, 1)}
    for_all = {key: flags[key] for key in flags.keys() & Watching.model_fields}
    if isinstance(cameras := merged.get("cameras"), dict):
        merged["cameras"] = {
            name: _lowered(camera) | for_all if isinstance(camera, dict) else camera
            for name, camera in cameras.items()
        }
    return merged


def _lowered(section: object) -> dict[str, Any]:
    return {k.lower(): v for k, v in section.items()} if isinstance(section, Mapping) else {}


def _flag(keys: Keys, flags: Mapping[str, Any]) -> str:
    if keys[:1] == ("cameras",) and "source" in flags:
        return "--source: "
    for flag in flags:
        if keys == (flag,) or keys[: len(FLAG_KEYS[flag])] == FLAG_KEYS[flag]:
            return f"--{flag.replace('_', '-')}: "
    return ""


def _line(location: Keys, document: Document) -> str:
    keys: Keys = ()
    for part in location:  # which also holds list positions and the names of types
        if (*keys, part) in document.lines:
            keys = (*keys, part)
    if not keys:
        return f"{document.path}: " if document.path else ""
    return f"{document.path}, line {document.lines[keys]}, {'.'.join(keys)}: "


def _explain(fault: ErrorDetails, schema: type[Section]) -> str:
    """What is wrong, without the value unless it is one that cannot be a secret."""
    key = str(fault["loc"][-1]) if fault["loc"] else ""
    match fault["type"]:
        case "extra_forbidden":
            return f"there is no key {key!r} here.{_nearest_key(key, fault['loc'][:-1], schema)}"
        case "missing":
            flag = f"--{key}, or " if fault["loc"] == FLAG_KEYS.get(key) else ""
            return f"no {key} is given. Give {flag}the key {key!r}"
        case "value_error":
            return str(fault["ctx"]["error"])
        case "literal_error":
            choices = fault["ctx"]["expected"]
            nearest = suggest(str(fault["input"]), choices.split("'")[1::2])
            return f"{fault['input']!r} is none of {choices}.{nearest}"
        case "too_long" if key == "cameras":
            return f"{len(fault['input'])} cameras are over the limit of {MAX_CAMERAS}"
        case "bool_parsing":
            return f"write on or off, not {fault['input']!r}"
        case "model_type" | "dict_type":
            return "expected indented 'key: value' lines, with a space after each colon"
    message = fault["msg"].replace("Input", "it", 1)
    is_number = fault["type"].startswith(("int_", "float_", "greater_", "less_", "finite_"))
    return f"{message}, but is {fault['input']!r}" if is_number else message


def _nearest_key(key: str, sections: tuple[str | int, ...], schema: type[Section]) -> str:
    known = list(_known_keys(schema, ()))
    beside = [k[-1] for k in known if len(k) == len(sections) + 1 and k[:-1][:1] == sections[:1]]
    elsewhere = [k for k in known if k[-1] == key]
    if elsewhere and key not in beside:
        home = elsewhere[0][:-1]
        return f" It belongs {f'under {home[0]!r}' if home else 'at the top level'}."
    return suggest(key, beside) or f" The keys are: {', '.join(beside)}."


def _known_keys(kind: Any, keys: Keys) -> Iterator[Keys]:
    if isinstance(kind, type) and not get_args(kind) and issubclass(kind, Section):
        for name, field in kind.model_fields.items():
            yield (*keys, name)
            yield from _known_keys(field.annotation, (*keys, name))
    else:
        is_mapping = getattr(kind, "__origin__", None) is dict
        for inner in get_args(kind):
            yield from _known_keys(inner, (*keys, "NAME") if is_mapping else keys)
