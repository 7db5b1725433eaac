"""Finds the genotypes of a saved fit's kinship again, in the run's input or where the fit had them."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import KinshipVariants
from hail_strat.data.genome import Genome
from hail_strat.data.saved_fit import SavedFit
from hail_strat.data.settings import ResourceSettings
from hail_strat.data.source import Selective, narrowed
from hail_strat.genotypes.source import Genotypes
from hail_strat.inputs.files import open_fileset
from hail_strat.inputs.formats import FORMATS, GenotypeFiles
from hail_strat.inputs.hail_objects import open_origin
from hail_strat.inputs.wanted import with_ids
from hail_strat.pipeline.input_calls import can_give_kinship
from hail_strat.pipeline.kinship_variants import KinshipGenotypes, checksum_of
from hail_strat.pipeline.matching import match_to_genome
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.matching import find, joined
from plink_adapter.variant_table import VariantTable

_IDENTITY = ("SNP", "BP", "A1", "A2")


@contextlib.contextmanager
def saved_genotypes(
    study: Study, saved: SavedFit, sample_rows: np.ndarray, resources: ResourceSettings
) -> Iterator[KinshipGenotypes | InputError]:
    """From the run's input if it is laid out as the fit's; else from the fit's; else wherever it has them.

    ``sample_rows`` is the fit's row for each of the cohort's samples. Where the genotypes are not to be had,
    this gives the error, since the test may do without them.
    """
    with contextlib.ExitStack() as stack:
        finder = _Finder(study, saved, resources, stack)
        genotypes = finder.find(sample_rows)
        if isinstance(genotypes, InputError):
            yield _unavailable(saved, genotypes)
            return
        yield KinshipGenotypes(genotypes, saved.variants["CHR"], finder.kinship.is_pruned)
        genotypes.check_unchanged()


def has_same_rows(variants: VariantTable, saved: SavedFit) -> bool:
    if saved.stored_rows.max() >= len(variants):
        return False
    return variants.take(saved.stored_rows, _IDENTITY).equals(saved.variants.select(_IDENTITY))


@frozen
class _Finder:
    """What it opens stays open until ``stack`` closes."""

    study: Study
    saved: SavedFit
    resources: ResourceSettings
    stack: contextlib.ExitStack

    @property
    def kinship(self) -> KinshipVariants:
        assert self.saved.fit.kinship_variants is not None
        return self.saved.fit.kinship_variants

    def find(self, sample_rows: np.ndarray) -> Genotypes | InputError:
        stored = self.study.cohort.stored_variants
        is_laid_out_alike = has_same_rows(stored, self.saved)
        if is_laid_out_alike and (genotypes := self._in_input(self.saved.stored_rows, sample_rows)):
            return genotypes
        # A sample that the fit lacks is not tested, so any other can hold its place.
        samples = sample_rows.clip(0)
        try:
            return self._where_fitted().select(samples=samples)
        except InputError as error:
            cause = error
        rows, is_swapped = (None, None) if is_laid_out_alike else self._rows_in(stored)
        if rows is not None and (genotypes := self._in_input(rows, sample_rows, is_swapped)):
            return genotypes
        try:
            return cause if self.kinship.origin is None else self._in_origin().select(samples=samples)
        except InputError as error:
            return error

    def _in_input(
        self, rows: np.ndarray, sample_rows: np.ndarray, is_swapped: np.ndarray | None = None
    ) -> Genotypes | None:
        """These stored variants, which the run's filters need not have kept, nor its source exported.

        None if their calls are largely missing.
        """
        cohort = self.study.cohort
        if isinstance(cohort.source, Selective) and not cohort.variant_filters.kept[rows].all():
            genotypes = self.stack.enter_context(self._read_again(cohort, rows))
        else:
            genotypes = self.study.before_variant_filters.select(variants=rows)
        return genotypes if can_give_kinship(genotypes, self.saved, sample_rows, is_swapped) else None

    def _where_fitted(self) -> Genotypes:
        """The fit's own genotypes at the kinship's variants, with its samples in its order."""
        saved = self.saved
        if not saved.places:
            if saved.cohort is None:
                raise InputError("They were not in a file.")
            return self.stack.enter_context(self._unchanged(saved.cohort))
        cause = InputError(f"{storage.redact(saved.places[0][0])} does not exist any more.")
        for files in saved.places:
            try:
                if storage.exists(files[0]):
                    return self._in_files(files)
            except InputError as error:
                cause = error
        raise cause

    @contextlib.contextmanager
    def _unchanged(self, cohort: Cohort) -> Iterator[Genotypes]:
        """The fit's ``cohort`` may rest on files that have been overwritten."""
        with self._read_again(cohort, self.saved.stored_rows) as genotypes:
            if checksum_of(genotypes) != self.kinship.checksum:
                raise InputError("Their calls have changed since the fit.")
            yield genotypes

    @contextlib.contextmanager
    def _read_again(self, cohort: Cohort, rows: np.ndarray) -> Iterator[Genotypes]:
        is_needed = np.zeros(len(cohort.stored_variants), bool)
        is_needed[rows] = True
        source = narrowed(cohort.source, is_needed, for_fit=(self.kinship.checksum, self.saved.model_digest))
        with source.reopen(self.resources) as readers:
            everything = Genotypes.of(readers.parts, readers.cluster or self.study.threads)
            yield everything.select(samples=cohort.sample_filters.kept, variants=rows)

    def _in_files(self, files: list[str]) -> Genotypes:
        given = GenotypeFiles.of(files, **self.kinship.reading)
        if given.sample is not None and not storage.exists(given.sample):
            # It may have moved with the genotypes, beside which it is looked for.
            given = replace(given, sample=None)
        fileset = open_fileset(given, self.resources.n_threads, with_ids(self.saved.variants["SNP"]))
        name = storage.redact(files[0]) + (f" and {len(files) - 1} more" if len(files) > 1 else "")
        engine = self.study.threads if FORMATS[given.format].is_sequential else self.study.stored.engine
        rows = self.saved.stored_rows if has_same_rows(fileset.variants, self.saved) else None
        if genotypes := self._as_fitted(Genotypes.of(fileset.parts, engine), fileset.samples, rows, name):
            return genotypes
        raise InputError(f"The samples, variants or calls of {name} have changed since the fit.")

    def _in_origin(self) -> Genotypes:
        """As `_where_fitted`, from the stored data behind a MatrixTable that did not outlive its session."""
        origin = self.kinship.origin
        assert origin is not None
        opened = self.stack.enter_context(open_origin(origin, self.saved.variants["BP"], self.resources))
        everything = Genotypes.of(opened.readers.parts, opened.readers.cluster or self.study.threads)
        if genotypes := self._as_fitted(
            everything, opened.samples, self._rows_in(opened.variants)[0], origin.name
        ):
            return genotypes
        raise InputError(f"The samples, variants or calls of {origin.name} are not those that were fitted.")

    def _as_fitted(
        self, everything: Genotypes, samples: pl.DataFrame, rows: np.ndarray | None, name: str
    ) -> Genotypes | None:
        """The fit's samples at these ``rows``, if all are there and have the calls that they had."""
        places = find(*(joined(table["FID"], table["IID"]) for table in (self.saved.samples, samples)))
        if rows is None or (places < 0).any():
            return None
        genotypes = everything.select(samples=places, variants=rows)
        if checksum_of(genotypes) != self.kinship.checksum:
            return None
        progress.say(f"Reading the variants of the kinship from {name}.")
        return genotypes

    def _rows_in(self, variants: VariantTable) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
        """Of the kinship's variants, in their order, and which are swapped; None if any is absent."""
        genome = self.study.cohort.genome
        theirs = Genome(variants, genome.n_autosomes, "", genome.is_assumed_human)
        matches = match_to_genome(self.saved.variants, theirs)
        if len(matches.in_model) < self.saved.variants.height:
            return None, None
        order = np.argsort(matches.in_model)
        return matches.in_cohort[order], matches.is_swapped[order]


def _unavailable(saved: SavedFit, cause: InputError) -> InputError:
    return InputError(
        f"The kinship rests on {saved.variants.height:,} variants of the fit. This input lacks some, or "
        f"their calls, and the fit's own genotypes cannot be read. {cause} Put them back, or give all the "
        "filesets and choose with --chr, or fit again; --no-mixed needs no kinship."
    )
