"""From the engine's rankings of a sighting's views to the one view that speaks for it."""

from collections import defaultdict
from collections.abc import Sequence

from edge.core.classes import Classes
from edge.core.lessons import NOTHING
from edge.core.names import name_key
from edge.priors.tracker import Ranking

# Camera-trap models have a class of their own for an empty scene.
EMPTY_SCENES = {NOTHING, "blank", "empty", "background", "nothing", "no animal", "false trigger"}


def pooled(top: Ranking, classes: Classes) -> Ranking:
    """The engine's ranking without its empty places, and with merged outputs added together."""
    top = tuple(pair for pair in top if pair[0] < len(classes.labels))
    if not (classes.merged or classes.vacant):
        return top
    shares = defaultdict[int, float](float)
    for index, share in top:
        if index not in classes.vacant:
            shares[classes.merged.get(index, index)] += share
    return tuple(sorted(shares.items(), key=lambda pair: -pair[1]))


def vote(rankings: Sequence[Ranking], classes: Classes, may_be_absent: bool) -> int:
    """The first of the views that name the class with the most probability over all of them.

    One view speaks for the sighting, so its ranking is the engine's own and its scores replay.
    An animal that is in one view has been there, however many are empty. So the empty views have
    no vote, and if all are empty, the least sure of them speaks. Where a gate has found a thing
    in every view, it cannot be absent, and "empty" may well be what that thing is.
    """
    if len(rankings) == 1 or not all(rankings):
        return 0
    empty = EMPTY_SCENES if may_be_absent else {NOTHING}
    bests = [name_key(classes.labels[top[0][0]]) for top in rankings]
    voters = [n for n, best in enumerate(bests) if best not in empty]
    if not voters:
        return min(range(len(rankings)), key=lambda n: rankings[n][0][1])
    support = defaultdict[int, float](float)
    for n in voters:
        for index, share in rankings[n]:
            support[index] += share
    return max(voters, key=lambda n: support[rankings[n][0][0]])
