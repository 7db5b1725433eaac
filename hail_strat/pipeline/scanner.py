"""What the plain and the mixed test share: null models, passes over the variants, and their summary."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.fit import Fit
from hail_strat.data.settings import AssociationSettings
from hail_strat.data.shared_statistics import statistics_on
from hail_strat.genotypes.rows import FlaggedRows
from hail_strat.genotypes.source import Genotypes, rows_of
from hail_strat.methods.association.null_fit import fit_null_model
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.scan import block_test, fit_in_memory, joint_test
from hail_strat.methods.association.statistics import Note, untested
from hail_strat.pipeline import findings
from hail_strat.pipeline.design import is_logistic
from hail_strat.pipeline.model_warnings import warn_of_model
from hail_strat.pipeline.strata import Stratum
from hail_strat.pipeline.study import Study

#: Summing up a phenotype holds about twelve bytes a variant, and all threads together hold no more variants.
MAX_SUMMED_VARIANTS = 8 << 20

#: By the phenotype's number; a phenotype that is constant or absent in a stratum has none there.
Models = dict[int, NullModel]


class Part(NamedTuple):
    """Some of the cohort's variants, and the models to test them with."""

    rows: FlaggedRows
    genotypes: Genotypes
    models: Models

    @classmethod
    def of(cls, study: Study, variants: np.ndarray, models: Models) -> "Part":
        return cls(FlaggedRows.of(variants), study.tested_genotypes.select(variants=variants), models)


class Scanner:
    """Fills ``statistics``. The phenotypes of one call share each pass."""

    def __init__(self, study: Study, fit: Fit, settings: AssociationSettings) -> None:
        self.study, self.cohort, self.fit, self.settings = study, study.cohort, fit, settings
        n_phenotypes = len(self.cohort.phenotypes)
        self.statistics = statistics_on(study.stored.engine, n_phenotypes, self.cohort.n_variants)
        self._skip(range(n_phenotypes), ~self.cohort.variants.is_biallelic, Note.MULTIALLELIC)

    def null_models(self, numbers: Sequence[int], stratum: Stratum) -> Models:
        """The variants of a phenotype that cannot have one get their reason."""
        settings = self.settings

        def fit(number: int) -> NullModel | Note:
            phenotype = self.cohort.phenotypes[number]
            values = np.where(stratum.samples, phenotype.values, np.nan)
            if np.isnan(values).all():
                return Note.TOO_FEW_SAMPLES if stratum.samples.any() else stratum.why_empty
            if np.nanmin(values) == np.nanmax(values):
                return Note.CONSTANT_PHENOTYPE
            calibrate = settings.calibrate and settings.test != "linear"
            return fit_null_model(
                values, stratum.predictors, is_logistic=is_logistic(phenotype, settings), calibrate=calibrate
            )

        models = {}
        for number, outcome in zip(numbers, self.study.threads.stream(fit, numbers), strict=True):
            if isinstance(outcome, Note):
                self._skip([number], stratum.variants(self.cohort), outcome)
            else:
                models[number] = replace(outcome, haploid=stratum.haploid)
        return models

    def scan(self, parts: Iterable[Part]) -> None:
        """A chromosome has too few blocks for many cores, so parts that follow each other share a pass."""
        threads = self.study.threads
        for run in _runs((part for part in parts if part.models and len(part.rows)), threads.n_threads):
            tests = threads.scatter(run).map(lambda part: block_test(part.genotypes, [*part.models.values()]))
            whole = self._joined(run)
            self.statistics.write_blocks(list(whole.models), whole.rows, whole.genotypes, *joint_test(tests))

    def summarize(
        self, numbers: Sequence[int], models: Models, left_out: dict[str, np.ndarray]
    ) -> dict[int, TestedPhenotype]:
        """``models`` are the autosomes', and ``left_out`` flags the samples not tested, by reason."""

        def summary(number: int) -> TestedPhenotype:
            return findings.summarize(
                self.cohort, number, self.statistics, self.settings, left_out, models.get(number)
            )

        threads = self.study.threads
        is_parallel = len(numbers) > 1 and threads.n_threads * self.cohort.n_variants <= MAX_SUMMED_VARIANTS
        summaries = threads.stream if is_parallel and not self.statistics.is_shared else map
        tested = dict(zip(numbers, summaries(summary, numbers), strict=True))
        for number in numbers:
            warn_of_model(self.cohort, self.fit, tested[number], models.get(number))
        return tested

    def _joined(self, run: list[Part]) -> Part:
        """With the first part's models, for their numbers."""
        packed = np.bitwise_or.reduce([part.rows.packed_flags for part in run])
        return Part.of(
            self.study, np.unpackbits(packed, count=self.cohort.n_variants).view(bool), run[0].models
        )

    def _skip(self, numbers: Sequence[int], variants: np.ndarray, note: Note) -> None:
        if variants.any():
            self.statistics.write(numbers, rows_of(variants), untested(1, 1, note))


def _runs(parts: Iterable[Part], max_length: int) -> Iterator[list[Part]]:
    run: list[Part] = []
    for part in parts:
        if run and not _continues(run, part):
            yield run
            run = []
        run.append(part)
        if len(run) == max_length:
            yield run
            run = []
    if run:
        yield run


def _continues(run: list[Part], part: Part) -> bool:
    last = run[-1]
    return (
        list(last.models) == list(part.models)
        and last.rows[[len(last.rows) - 1]][0] < part.rows[[0]][0]
        and fit_in_memory([list(each.models.values()) for each in (*run, part)])
    )
