"""Class names as people type them, and as folders can hold them."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from edge.core.errors import InputError, suggest
from edge.core.labels import Labels

MAX_FOLDER_LETTERS = 48  # at four bytes a letter, still inside the usual 255-byte limit


def name_key(name: str) -> str:
    """Equal for two spellings of a name: in letter case, Unicode form, or `_` for a space.

    >>> name_key("Blue_Tit") == name_key(" blue  tit")
    True
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


class ClassNames:
    """Finds the class that a typed name or a folder's name means.

    >>> names = ClassNames(["tench, Tinca tinca", "crane", "crane", "a/b"])
    >>> names.find("Tench"), names.find("crane@2"), names.folder_name(3)
    (0, 2, 'a_b@3')
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._first: dict[str, list[int]] = defaultdict(list)
        self._synonyms: dict[str, list[int]] = defaultdict(list)
        ids = labels.ids if isinstance(labels, Labels) else {}
        self._ids = {name_key(each): [k] for each, k in ids.items() if 0 <= k < len(labels)}
        for index, label in enumerate(self.labels):
            self._exact[label].append(index)
            self._whole[name_key(label)].append(index)
            self._first[name_key(label.split(",")[0])].append(index)
            for synonym in {name_key(part) for part in label.split(",")}:
                self._synonyms[synonym].append(index)

    @property
    def digest(self) -> str:
        """Equal for two models only if they have the same labels in the same order."""
        return hashlib.sha256("\n".join(self.labels).encode()).hexdigest()[:16]

    def matches(self, name: str, by_id: bool = True) -> list[int]:
        """The classes that `name` fits best, if any. An id from the labels file comes last."""
        key = name_key(name)
        found = self.whole_matches(name) or self._first.get(key) or self._synonyms.get(key)
        return found or (self._ids.get(key, []) if by_id else [])

    def reworded(self, labels: Sequence[str]) -> "ClassNames":
        """The same classes under other labels. They keep their ids."""
        names = ClassNames(labels)
        names._ids = self._ids
        return names

    def whole_matches(self, name: str) -> list[int]:
        """As `matches`, but one of a label's synonyms will not do."""
        key = name_key(name)
        return self._exact.get(name) or self._whole.get(key) or self._numbered(key)

    def find(self, name: str) -> int:
        """The index of the one class called `name`. `name@index` tells namesakes apart."""
        found = self.matches(name)
        if not found:
            raise InputError(f"No class is called {name!r}.{suggest(name, self.labels)}")
        if len(found) > 1:
            choices = " or ".join(repr(self._with_number(index)) for index in found[:5])
            raise InputError(f"{len(found)} classes are called {name!r}. Write {choices}.")
        return found[0]

    def unique_name(self, index: int) -> str:
        """The label, numbered if another class has it too."""
        label = self.labels[index]
        return label if len(self._exact[label]) == 1 else self._with_number(index)

    def folder_name(self, index: int) -> str:
        """A name that is safe as a folder on any system, and that `find` reads back."""
        label = self.labels[index]
        if label == self._plain(index) and len(self._whole[name_key(label)]) == 1:
            return label
        return self._with_number(index)

    def _plain(self, index: int) -> str:
        plain = re.sub(r"[^\w ,'()-]", "_", self.labels[index])[:MAX_FOLDER_LETTERS]
        return plain.strip(" -") or "_"

    def _with_number(self, index: int) -> str:
        return f"{self._plain(index)}@{index}"

    def _numbered(self, key: str) -> list[int]:
        number = re.search(r"@([0-9]{1,9})$", key)
        index = int(number[1]) if number else len(self.labels)
        fits = index < len(self.labels) and name_key(self._with_number(index)) == key
        return [index] if fits else []
