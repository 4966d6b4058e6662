"""The classes that can be decided, with their names and their state, as one immutable value."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from edge.core.errors import InputError, suggest
from edge.core.lessons import clean_label
from edge.core.names import ClassNames, name_key

State = Literal["model", "taught", "vacant", "retired", "merged"]


@dataclass(frozen=True)
class Naming:
    """A change to the classes' names, and to which of them are retired."""

    renamed: Mapping[str, str] = field(default_factory=dict)  # old to new, all at the same time
    retired: Collection[str] = ()  # all that are retired afterwards, by their new names

    def new_name(self, name: str) -> str:
        return self.renamed.get(name) or self._by_key.get(name_key(name), name)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(old): new for old, new in self.renamed.items()}


@dataclass(frozen=True)
class Classes:
    """The model's outputs, which keep their indices, and then the taught classes.

    >>> classes = Classes.of(["apple", "pear", "nashi"]).with_taught("quince")
    >>> classes = classes.named(Naming({"nashi": "pear"}, retired=["apple"]))
    >>> [classes.state(index) for index in range(4)], classes.find("PEAR")
    (['retired', 'model', 'merged', 'taught'], 1)
    """

    labels: tuple[str, ...]
    known: int  # how many of them are the model's outputs
    _own: ClassNames = field(compare=False, repr=False)  # finds those outputs by name
    vacant: frozenset[int] = frozenset()  # taught classes that are gone, and hold their place
    merged: Mapping[int, int] = field(default_factory=dict)  # to the output that stands for both
    retired_names: frozenset[str] = frozenset()  # some may belong to no class yet
    former: Mapping[str, str] = field(default_factory=dict)  # an old name's key, to the new name

    @classmethod
    def of(cls, labels: Sequence[str]) -> "Classes":
        """A model's classes, as its folder names them."""
        return cls(tuple(labels), len(labels), ClassNames(labels))

    def state(self, index: int) -> State:
        if index in self.vacant:
            return "vacant"
        if index in self.merged:
            return "merged"
        if index in self.retired:
            return "retired"
        return "model" if index < self.known else "taught"

    @cached_property
    def retired(self) -> frozenset[int]:
        return frozenset(k for name in self.retired_names for k in self._called(name))

    @cached_property
    def live(self) -> tuple[int, ...]:
        """The indices that can be decided."""
        return tuple(k for k in range(len(self.labels)) if self.state(k) in ("model", "taught"))

    @cached_property
    def taught(self) -> tuple[str, ...]:
        """The names of the taught classes that can be decided."""
        return tuple(self.labels[k] for k in self.live if k >= self.known)

    def name(self, index: int) -> str:
        """The label, numbered if another class has it too, so that `find` reads it back."""
        label = self.labels[index]
        if len(self._called(label)) > 1:
            return self._own.unique_name(self.merged.get(index, index))
        return label

    def members(self, index: int) -> list[int]:
        """The class's own index, and those of the outputs that were merged into it."""
        return [index, *(k for k, into in self.merged.items() if into == index)]

    def pooled(self, shares: np.ndarray) -> np.ndarray:
        """A share for each index, with those of merged outputs moved to their class."""
        shares = shares.copy()
        for index, into in self.merged.items():
            shares[into], shares[index] = shares[into] + shares[index], 0
        return shares

    def find(self, name: str) -> int | None:
        """The class that a typed name means, if any. A name that fits several is refused."""
        found = self._called(name) or self._standing_for(self._own.matches(name))
        if len(found) > 1:
            self._own.find(name)  # raises the error that lists them
        return found[0] if found else None

    def follow(self, name: str) -> int | None:
        """The one class that has this name, or else had it before it was renamed."""
        found = self._called(name) or self._called(self.former.get(name_key(name), name))
        return found[0] if len(found) == 1 else None

    def index(self, name: str) -> int:
        """As `find`, but there must be such a class."""
        if (index := self.find(name)) is None:
            raise InputError(f"No class is called {name!r}.{suggest(name, self.labels)}")
        return index

    def spelling(self, typed: object) -> str:
        """The name of the class that a typed label means, or the name for a new one."""
        label = clean_label(typed)
        index = self.find(label)
        return label if index is None else self.name(index)

    def with_taught(self, name: str) -> "Classes":
        """With a class of this name, in the first vacant place, unless there is one."""
        if self.find(name) is not None:
            return self
        index = min(self.vacant, default=len(self.labels))
        labels = (*self.labels[:index], name, *self.labels[index + 1 :])
        return replace(self, labels=labels, vacant=self.vacant - {index})

    def without(self, index: int) -> "Classes":
        """Without a taught class. The later ones keep their indices."""
        vacant, count = self.vacant | {index}, len(self.labels)
        while count - 1 in vacant:
            count -= 1
        inner = frozenset(k for k in vacant if k < count)
        return replace(self, labels=self.labels[:count], vacant=inner)

    def renaming(self, old: str, new: str) -> Naming:
        """The change that typed names ask for. A class that is merged takes the other's state."""
        index, new = self.index(old), clean_label(new)
        old, into = self.name(index), self.find(new)
        retired = {name for name in self.retired_names if index not in self._called(name)}
        if into not in (None, index):
            new = self.spelling(new)
        elif index in self.retired:
            retired.add(new)
        return Naming({old: new}, frozenset(retired))

    def retiring(self, name: str, retired: bool = True) -> Naming:
        """The change that retires a class, or that brings it back."""
        index = self.index(name)
        others = {name for name in self.retired_names if index not in self._called(name)}
        return Naming({}, frozenset({*others, self.name(index)} if retired else others))

    def named(self, naming: Naming) -> "Classes":
        """After a change of names. Classes that come to share a name are merged."""
        new_names = {
            found[0]: new
            for old, new in naming.renamed.items()
            if len(found := self._called(old)) == 1
        }
        labels, merged, gone = list(self.labels), dict(self.merged), list[int]()
        for name, group in self._groups(new_names):
            first, *others = sorted(k for index in group for k in self.members(index))
            for index in (first, *others):
                labels[index] = name
            merged.update((index, first) for index in others if index < self.known)
            gone.extend(index for index in others if index >= self.known)
        former = {key: naming.new_name(name) for key, name in self.former.items()}
        former.update((name_key(old), new) for old, new in naming.renamed.items())
        own = self._own.reworded(labels[: self.known]) if new_names else self._own
        retired = frozenset(naming.retired)
        classes = Classes(tuple(labels), self.known, own, self.vacant, merged, retired, former)
        for index in sorted(gone):
            classes = classes.without(index)
        return classes

    def _groups(self, new_names: Mapping[int, str]) -> list[tuple[str, list[int]]]:
        """Each new name with the classes that get it, and any class that has it already."""
        by_key = defaultdict(list)
        for index, name in new_names.items():
            by_key[name_key(name)].append(index)
        groups = []
        for group in by_key.values():
            name = new_names[group[0]]
            holders = [k for k in self._called(name) if k not in new_names]
            if len(holders) == 1:
                name, group = self.labels[holders[0]], [*group, *holders]
            groups.append((name, group))
        return groups

    def _called(self, name: str) -> list[int]:
        """The classes whose whole name this is, in any spelling."""
        return self._standing_for(self._own.whole_matches(name)) or self._taught.get(
            name_key(name), []
        )

    def _standing_for(self, outputs: list[int]) -> list[int]:
        return sorted({self.merged.get(index, index) for index in outputs})

    @cached_property
    def _taught(self) -> dict[str, list[int]]:
        indices = (k for k in range(self.known, len(self.labels)) if k not in self.vacant)
        return {name_key(self.labels[k]): [k] for k in indices}
