"""A YAML file as nested text, with the line of each key.

YAML's own typing reads `no` as false, `0123` as 83 and `12:30` as 750, and keeps the last of two
equal keys. Here every value stays as it was typed until the schema gives it a type.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

import yaml

from edge.config.fields import is_address
from edge.core.errors import InputError
from edge.core.limits import MAX_CONFIG_BYTES
from edge.core.storage import read_text

MAX_REPEATS = 100_000

Keys = tuple[str, ...]


class Document:
    """The `values` of the file at `path`, or none if there is no file."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.values: dict[str, Any] = {}
        self.lines: dict[Keys, int] = {}  # by keys in lower case
        self.anchored: set[str] = set()  # the top-level keys whose values an alias repeats
        self._uses, self._repeats = Counter[int](), 0
        root = _parse(path) if path else None
        if isinstance(root, yaml.MappingNode):
            try:
                self.values = self._plain(root, ())
            except RecursionError:
                self._refuse(root, "an alias holds itself")
            own = (pair for pair in root.value if pair[0].value in self.values)
            self.anchored = {key.value for key, value in own if self._uses[id(value)] > 1}
        elif root is not None:
            self._refuse(root, "expected 'key: value', with a space after the colon")

    def _plain(self, node: yaml.Node, keys: Keys) -> Any:
        self._count(node)
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, keys) for item in node.value]
        values = {}
        for key, value in self._pairs(node):
            if value.value == "":
                self._check_empty(key, value)
            inner = self._note(key, keys)
            values[key.value] = None if value.tag.endswith(":null") else self._plain(value, inner)
        return values

    def _pairs(self, node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
        """A map's own keys and values, and then those that `<<` brings and it lacks."""
        if not isinstance(node, yaml.MappingNode):
            self._refuse(node, "<< takes the alias of some 'key: value' lines")
        pairs = [pair for pair in node.value if not pair[0].tag.endswith(":merge")]
        for key, merged in node.value:
            if key.tag.endswith(":merge"):
                for part in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                    self._count(part)
                    taken = {str(own.value).lower() for own, _ in pairs}
                    pairs += [x for x in self._pairs(part) if str(x[0].value).lower() not in taken]
        return pairs

    def _count(self, node: yaml.Node) -> None:
        """Aliases of aliases can make a small file enormous."""
        self._repeats += id(node) in self._uses
        self._uses[id(node)] += 1
        if self._repeats > MAX_REPEATS:
            self._refuse(node, f"its aliases repeat more than {MAX_REPEATS:,} values")

    def _check_empty(self, key: yaml.Node, value: yaml.Node) -> None:
        """YAML ends a password at a comma, and takes one that starts with #, & or ! for a note."""
        gap = (key.end_mark.buffer or "")[key.end_mark.index : value.start_mark.index]
        if ":" not in gap:  # not quoted back: it may be the rest of the password
            self._refuse(key, "put a space after each colon, and quote a value with a comma")
        if str(key.value).lower() in ("password", "token") and not getattr(value, "style", None):
            self._refuse(key, f"the {key.value} is empty. Quote one that starts with a sign")

    def _note(self, key: yaml.Node, outer: Keys) -> Keys:
        if not isinstance(key, yaml.ScalarNode):
            self._refuse(key, "a key must be a plain word")
        # Not quoted back: it may be `password:secret`, or an address with one.
        if re.search(r"://.*@" if key.style else ":", key.value):
            self._refuse(key, "put a space after the colon, or quote a key that holds one")
        keys = (*outer, key.value.lower())
        if keys in self.lines:
            self._refuse(key, f"the key {key.value!r} is repeated from line {self.lines[keys]}")
        self.lines[keys] = key.start_mark.line + 1
        return keys

    def _refuse(self, node: yaml.Node, fault: str) -> NoReturn:
        raise InputError(f"{self.path}, line {node.start_mark.line + 1}: {fault}.")


def _parse(path: Path) -> yaml.Node | None:
    try:
        return yaml.compose(read_text(path, MAX_CONFIG_BYTES), yaml.SafeLoader)
    except InputError:
        if path.suffix.lower() in (".yaml", ".yml") and not is_address(path):
            raise
        raise InputError(
            f"Cannot read {'an address' if is_address(path) else path} as a YAML config. "
            "A camera, a video or photos go after --source, and a model after --model."
        ) from None
    except yaml.MarkedYAMLError as error:
        # The parser's message quotes the file, where there may be a password.
        problem = re.sub(r" '[^']{3,}'", "", error.problem or "")
        marks = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark]
        raise InputError(
            f"{path}, near line {marks[-1]}: this is not YAML ({problem}). Put a space after each "
            "colon, indent with spaces, and quote a value that holds signs such as {, # or @."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not a YAML text file.") from None
