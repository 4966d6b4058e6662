"""Frames that put off the costly part of decoding, since few are ever looked at in full."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from edge.core.records import Frame, Planes, Region


class LazyPicture(ABC):
    """A picture whose full-size colour form is made only if it is asked for."""

    shape: tuple[int, int]
    nbytes: int
    planes: Planes | None = None
    _full: np.ndarray | None = None

    @abstractmethod
    def convert(self) -> np.ndarray: ...

    def full(self) -> np.ndarray:
        if self._full is None:
            self._full = self.convert()
        return self._full

    def reduced(self, min_side_px: float) -> np.ndarray:
        return self.full()


class LazyFrame(Frame):
    """A frame that can be given a `LazyPicture`, and gives out an array all the same."""

    @property
    def picture(self) -> np.ndarray:
        return self._lazy.full() if self._lazy else vars(self)["picture"]

    @picture.setter
    def picture(self, picture: np.ndarray | LazyPicture) -> None:
        vars(self)["picture"] = picture

    @property
    def shape(self) -> tuple[int, int]:
        return self._lazy.shape if self._lazy else super().shape

    @property
    def nbytes(self) -> int:
        return self._lazy.nbytes if self._lazy else super().nbytes

    @property
    def planes(self) -> Planes | None:
        return self._lazy.planes if self._lazy else None

    def cut(self, region: Region, min_side_px: int | None = None) -> np.ndarray:
        if not (self._lazy and min_side_px):
            return super().cut(region)
        picture = self._lazy.reduced(min_side_px / region.shorter_side)
        return picture[region.pixels(*picture.shape[:2])]

    @property
    def _lazy(self) -> LazyPicture | None:
        picture = vars(self)["picture"]
        return picture if isinstance(picture, LazyPicture) else None


def frame_of(index: int, picture: np.ndarray | LazyPicture, *more: Any, **fields: Any) -> Frame:
    return LazyFrame(index, picture, *more, **fields)  # type: ignore[arg-type]
