"""A model's class names, with the other ids that its labels file gave to the classes."""

from collections.abc import Iterable, Mapping


class Labels(tuple[str, ...]):
    """The names in order of index. `ids` leads from a synset, a code or a number to an index.

    >>> labels = Labels(["tench", "goldfish"], {"n01443537": 1})
    >>> labels[labels.ids["n01443537"]]
    'goldfish'
    """

    ids: Mapping[str, int]

    def __new__(cls, names: Iterable[str] = (), ids: Mapping[str, int] | None = None) -> "Labels":
        labels = super().__new__(cls, names)
        labels.ids = dict(ids or {})
        return labels
