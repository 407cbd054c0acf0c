"""What xarray asks of an array whose values stay in a file."""

from abc import ABC, abstractmethod
from typing import Any, Self

from xarray.backends import BackendArray
from xarray.core import indexing

from arviz_ic.kernels import Array


class OnDisk(BackendArray, ABC):
    """It reads by integers and rising slices; xarray does any other indexing in memory."""

    shape: tuple[int, ...]

    @abstractmethod
    def read(self, key: tuple[Any, ...]) -> Array:
        """The values, given an integer or a slice for each axis."""

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self.read)

    def __deepcopy__(self, memo: object) -> Self:
        """It is never written to, and its open file cannot be copied."""
        return self
