"""All that a later run needs of a fit. Unlike a `Model` it names the samples, so it is not for sharing."""

import hashlib
from dataclasses import field, fields
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.keywords import described
from hail_strat.data.model import Model
from hail_strat.data.settings import ScreeningSettings
from hail_strat.genotypes.rows import FlaggedRows
from plink_adapter.frozen import frozen
from plink_adapter.joined_ids import named_alike
from plink_adapter.matching import find, joined


@frozen
class SavedFit:
    """A fit that has outlived its run.

    Attributes
    ----------
    samples : DataFrame
        FID and IID, in the order of ``fit``.
    variants, stored_rows
        The variants of ``fit.kinship_variants`` as a model lists them, and their rows in the fit's input.
    screening_options
        The value of each, as the summary gives it.
    model_digest
        Of the model that was made with it, if any.
    places
        Where its genotypes may be: for each place, the files of all the parts.
    cohort
        That of a result at hand, which can be read again even if it is in no file.
    """

    samples: pl.DataFrame
    fit: Fit
    variants: pl.DataFrame
    stored_rows: np.ndarray
    screening_options: dict[str, Any]
    model_digest: str | None
    places: list[list[str]] = field(repr=False)
    cohort: Cohort | None = None

    @classmethod
    def of(cls, analysis: Analysis) -> "SavedFit | None":
        """None unless the analysis fitted axes on screened samples."""
        cohort, fit, options = analysis.cohort, analysis.fit, described(analysis.settings)
        if (kinship := fit.kinship_variants) is None:
            return None
        return cls(
            samples=cohort.samples.select("FID", "IID"),
            fit=fit,
            variants=cohort.genome.comparable(kinship.rows),
            stored_rows=FlaggedRows.of(cohort.variant_filters.kept)[kinship.rows],
            screening_options={option.name: options[option.name] for option in fields(ScreeningSettings)},
            model_digest=None if fit.model is None else digest_of(fit.model),
            places=[kinship.files] if kinship.files else [],
            cohort=cohort,
        )

    def has_samples(self, samples: pl.DataFrame) -> bool:
        """Whether these are the fit's, under the same IDs and in the same order."""
        return all(ours.equals(samples[ours.name]) for ours in self.samples)

    def rows_by_id(self, samples: pl.DataFrame) -> np.ndarray:
        """The fit's row for each sample, or -1: by FID and IID, else by an IID that neither side repeats."""
        if self.has_samples(samples):
            return np.arange(samples.height)
        samples, ours = named_alike(samples, self.samples)
        rows = find(joined(samples["FID"], samples["IID"]), joined(ours["FID"], ours["IID"]))
        by_iid = find(samples["IID"], ours["IID"])
        is_unique = samples["IID"].is_unique().to_numpy() & ours["IID"].is_unique().to_numpy()[by_iid]
        return np.where((rows < 0) & is_unique, by_iid, rows)


def digest_of(model: Model) -> str:
    """The same before and after the model is saved."""
    return hashlib.sha256(np.ascontiguousarray(model.loadings, "<f4").data).hexdigest()
