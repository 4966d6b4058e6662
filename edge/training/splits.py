"""The names that data sets give to their splits, which are not classes."""

import re
from collections import Counter
from collections.abc import Collection

WORD = r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|eval|holdout|pred|unlabell?ed"
SPLIT = re.compile(rf"(?i)(?:{WORD})(?:[-_ ]?(?:set|data|images|[0-9]+))?")
AFFIX = re.compile(rf"(?i)^(?:{WORD})[-_ ]|[-_ ](?:{WORD})$")


def split_stems(names: Collection[str]) -> dict[str, str]:
    """The names that differ from another only in the word for a split, each without that word.

    >>> split_stems(["cat_train", "cat_test", "freight train"])
    {'cat_train': 'cat', 'cat_test': 'cat'}
    """
    stems = {name: AFFIX.sub("", name) for name in names if AFFIX.search(name)}
    uses = Counter(stems.values())
    return {name: stem for name, stem in stems.items() if uses[stem] > 1}
