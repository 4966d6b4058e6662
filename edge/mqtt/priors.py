"""A prior as a small message, and many devices' priors as one."""

import json
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edge.core.records import TrackerStatus

VERSION = 1
MAX_LISTED_CLASSES = 500  # a window of 1,000 decisions says little about the rarer ones
MAX_MESSAGE_BYTES = 64 * 2**10  # about six times the largest that is sent
SHARE_DIGITS = 4
ROUNDING_SLACK = 1e-3  # how far shares of SHARE_DIGITS digits can sum from 1
MIN_OWN_DECISIONS = 200  # with fewer, a prior may be mostly the one that it started from
WILD_SHARE = 0.1  # pooling withstands this share of devices being wrong, and at least one
FLAT_SHARE = 0.02  # no group can rule a class out


class UnusablePriorError(ValueError):
    """Its text names the kind of fault, and never quotes the message."""


class _Header(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    version: int = Field(ge=1)


class _Message(_Header):
    labels: str
    shares: list[tuple[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=0, le=1)]]]


def worth_sharing(tracker: TrackerStatus) -> bool:
    """Whether the prior is the camera's own, and not its group's coming back as an echo."""
    return tracker.state == "adapting" and tracker.decisions >= MIN_OWN_DECISIONS


def encode(prior: np.ndarray, digest: str) -> str:
    """The commonest classes' shares, as [index, share]. The others split what is left."""
    listed = np.argsort(-prior, kind="stable")[:MAX_LISTED_CLASSES]
    shares = [(int(index), float(f"{prior[index]:.{SHARE_DIGITS}g}")) for index in listed]
    message = {"version": VERSION, "labels": digest, "shares": shares}
    return json.dumps(message, separators=(",", ":"))


def decode(payload: bytes | bytearray, digest: str, num_classes: int) -> np.ndarray:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise UnusablePriorError("oversized")
    try:
        if _Header.model_validate_json(payload).version > VERSION:
            raise UnusablePriorError("of a newer version")
        message = _Message.model_validate_json(payload)
    except ValidationError as error:
        raise UnusablePriorError("invalid") from error
    if message.labels != digest:
        raise UnusablePriorError("for other labels")
    shares = dict(message.shares)
    if not shares or len(shares) < len(message.shares) or max(shares) >= num_classes:
        raise UnusablePriorError("invalid")
    left, unlisted = 1 - sum(shares.values()), num_classes - len(shares)
    if left < -ROUNDING_SLACK or (left > ROUNDING_SLACK and not unlisted):
        raise UnusablePriorError("invalid")
    prior = np.full(num_classes, max(left, 0) / max(unlisted, 1), np.float32)
    prior[list(shares)] = list(shares.values())
    return prior / prior.sum()


def pool(priors: Sequence[np.ndarray]) -> np.ndarray:
    """The mean prior, once each class's few highest shares are cut down to the next highest.

    A median would also withstand a wild device, but it would forget every class that under half
    of the sites see. Of two devices, neither can be told to be the wild one.
    """
    shares = np.sort(priors, axis=0)
    if len(priors) > 2:
        wild = max(1, int(WILD_SHARE * len(priors)))
        shares[-wild:] = shares[-wild - 1]
    total = shares.sum(axis=0, dtype=np.float64)
    # Devices that agree on nothing leave a total of nothing, and so a flat prior.
    pooled = total + FLAT_SHARE * len(priors) / total.size
    return pooled / pooled.sum()
