"""Results in the form that a source's users expect: pandas and NumPy for files, Hail's objects for Hail."""

import importlib
from typing import Any, Protocol, cast

from hail_strat.data.analysis import Analysis
from hail_strat.data.source import Source
from hail_strat.methods.standardized import Standardized


class View(Protocol):
    """The functions of a module of this package."""

    def samples(self, analysis: Analysis) -> Any: ...

    def ancestry(self, analysis: Analysis) -> Any: ...

    def assoc(self, analysis: Analysis) -> Any: ...

    def annotate(self, analysis: Analysis, data: Any) -> Any: ...

    def residualize(self, analysis: Analysis, data: Any, phenotype: str | None) -> Any: ...

    def gram_bytes(self, n_samples: int) -> int:
        """What `gram` holds in this process."""

    def gram(self, matrix: Standardized) -> Any: ...

    def genome_build(self, source: Any) -> str | None:
        """Its name, where the source knows it."""


def view_of(source: Source) -> View:
    """Imported on first use, since Hail may not be installed and pandas is slow to load."""
    return cast(View, importlib.import_module(f"{__name__}.{source.view}"))
