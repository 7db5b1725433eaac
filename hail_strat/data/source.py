"""Where a cohort came from, as every layer above ``inputs`` sees it."""

from collections.abc import Hashable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from hail_strat.data.settings import ResourceSettings
from hail_strat.genotypes.engine import Engine
from plink_adapter.calls import CallReader


class Readers(NamedTuple):
    """The stored genotypes in consecutive ``parts``; with the ``cluster`` that reads them, if any.

    A `Selective` source may be opened without any parts, to be reopened once the run knows its variants.
    """

    parts: tuple[CallReader, ...]
    cluster: Engine | None


class Source(Protocol):
    """It pickles, and outlives the run."""

    @property
    def names(self) -> list[str]:
        """For the summary, without credentials."""

    @property
    def files(self) -> list[dict[str, str]]:
        """For each part, its files by format, such as ``"bed"``. Empty where the data is in no file."""

    @property
    def reading(self) -> dict[str, Any]:
        """The format of those files and the options that they were read with, as plain values."""

    @property
    def view(self) -> str:
        """The module of ``output.views`` that gives results in the form that this source's users expect."""

    def reopen(self, resources: ResourceSettings) -> AbstractContextManager[Readers]:
        """The same genotypes again, or an error if they have changed."""


@runtime_checkable
class Selective(Protocol):
    """A source that must export its genotypes, and so gains from knowing which will be read."""

    def only(self, variants: np.ndarray, *, for_fit: Hashable = None) -> Source: ...


def narrowed(source: Source, variants: np.ndarray, *, for_fit: Hashable = None) -> Source:
    """A source that need give only these flagged variants. It numbers them as before.

    It may keep their export for the next run on the earlier fit that ``for_fit`` identifies.
    """
    if not isinstance(source, Selective):
        return source
    return source.only(variants, for_fit=for_fit)
