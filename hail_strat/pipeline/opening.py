"""From what the user gave to a `Study`. Everything that can be checked without a fit is checked here."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data import limits
from hail_strat.data.cohort import Cohort
from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.genome import Genome
from hail_strat.data.settings import FilterSettings, ResourceSettings, Settings
from hail_strat.data.source import Readers
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.interface import Input
from hail_strat.inputs.sources import open_input
from hail_strat.pipeline import columns
from hail_strat.pipeline.given_axes import GivenAxes, read_given_axes
from hail_strat.pipeline.labels import having_labels
from hail_strat.pipeline.planning import plan
from hail_strat.pipeline.quality import QualityControl
from hail_strat.pipeline.strata import FEMALE, MALE
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from hail_strat.support.option_rules import words
from plink_adapter import chromosomes
from plink_adapter.errors import InputError
from plink_adapter.lists import read_sample_list
from plink_adapter.variant_lists import read_variant_list


@contextlib.contextmanager
def open_study(data: Any, settings: Settings) -> Iterator[tuple[Study, GivenAxes]]:
    """The study, and what ``--model`` or ``--eigenvec`` holds. Temporary data goes on leaving."""
    with open_input(data, settings) as opened:
        with ThreadEngine(settings.resources.n_threads) as threads:
            cohort = _cohort(opened, settings, threads)
            existing_axes = read_given_axes(settings.projection, cohort.samples)
            stored = _genotypes(cohort, Readers(opened.readers.parts, None), threads)
            n_threads, spare_bytes = plan(settings, cohort, stored, existing_axes)
        # One reading serves every pass; `project` makes too few to gain from it.
        is_worth_copying = (
            opened.readers.cluster is None and not stored.is_mapped and settings.command != "project"
        )
        with ThreadEngine(n_threads) as threads:
            stored = replace(stored, engine=opened.readers.cluster or threads)
            is_copied = is_worth_copying and stored.n_bytes <= spare_bytes
            yield Study(cohort, stored, threads, settings.general.seed, is_copied), existing_axes


@contextlib.contextmanager
def reopened(cohort: Cohort, resources: ResourceSettings) -> Iterator[Genotypes]:
    """The genotypes of a run that has ended."""
    with cohort.source.reopen(resources) as readers, ThreadEngine(resources.n_threads) as threads:
        genotypes = _genotypes(cohort, readers, threads)
        genotypes.check_unchanged()
        yield genotypes
        genotypes.check_unchanged()


def _genotypes(cohort: Cohort, readers: Readers, threads: ThreadEngine) -> Genotypes:
    everything = Genotypes.of(readers.parts, readers.cluster or threads)
    return everything.select(samples=cohort.sample_filters.kept, variants=cohort.variant_filters.kept)


def _cohort(opened: Input, settings: Settings, threads: ThreadEngine) -> Cohort:
    progress.say(f"Read {opened.samples.height:,} samples and {len(opened.variants):,} variants.")
    chr_set = settings.filters.chr_set or opened.n_autosomes
    n_autosomes = chromosomes.count_autosomes(opened.variants.chromosome_names, chr_set)
    labels = columns.stored_labels(opened, settings.columns)
    samples = _filter_samples(opened.samples, labels, settings.filters)
    variants = _filter_variants(opened, replace(settings.filters, chr_set=chr_set))
    reading = chromosomes.describe_reading(n_autosomes, chr_set)
    stored_genome = Genome(opened.variants, n_autosomes, reading, chr_set is None)
    everything = Genotypes.of(opened.readers.parts, opened.readers.cluster or threads)
    quality = QualityControl(everything, opened.samples, stored_genome, samples, variants, settings.quality)
    quality.filter_by_stated_info()
    quality.filter_samples()
    if samples.kept.sum() < 2 and settings.command != "project":
        raise InputError(
            "There is one sample, and axes need at least two. To place it on saved axes, use project."
        )
    phenotypes, skipped = columns.phenotypes(
        opened, samples.kept, settings.columns, for_test=settings.command == "eigenstrat"
    )
    covariates = columns.covariates(opened, samples.kept, settings.columns, threads)
    limits.check_sizes(int(samples.kept.sum()), len(phenotypes), len(covariates.names))
    quality.filter_variants()
    return Cohort(
        source=opened.source,
        stored_samples=opened.samples,
        stored_variants=opened.variants,
        sample_filters=samples,
        variant_filters=variants,
        samples=opened.samples.filter(samples.kept),
        genome=replace(stored_genome, variants=opened.variants.filter(variants.kept)),
        phenotypes=phenotypes,
        covariates=covariates,
        labels=None if labels is None else labels.filter(samples.kept),
        skipped_phenotypes=skipped,
        is_imputed=everything.has_dosages or opened.variants.has_info,
    )


def _filter_samples(
    samples: pl.DataFrame, labels: pl.Series | None, settings: FilterSettings
) -> FilterCounts:
    filters = FilterCounts.of(samples.height)
    if settings.keep is not None:
        filters.keep(read_sample_list(settings.keep, samples), "--keep")
    if settings.remove is not None:
        filters.keep(~read_sample_list(settings.remove, samples, must_match=False), "--remove")
    if settings.keep_label is not None:
        filters.keep(having_labels(labels, settings.keep_label, "--keep-label"), "--keep-label")
    if settings.keep_males:
        filters.keep(samples["SEX"].to_numpy() == MALE, "--keep-males")
    if settings.keep_females:
        filters.keep(samples["SEX"].to_numpy() == FEMALE, "--keep-females")
    filters.require_some("No sample is left")
    return filters


def _filter_variants(opened: Input, settings: FilterSettings) -> FilterCounts:
    variants = opened.variants
    filters = FilterCounts.of(len(variants))
    # A negative position is PLINK's mark for a variant to leave out.
    filters.keep(variants.flags(lambda chunk: chunk["BP"] >= 0, ["BP"]), "a negative position")
    for reason, is_left_out in opened.left_out.items():
        filters.keep(~is_left_out, reason)
    if (wanted := words(settings.chr)) is not None:
        is_wanted: np.ndarray = chromosomes.select(
            variants.chromosome_names, ",".join(wanted), settings.chr_set
        )
        filters.keep(is_wanted[variants.chromosome_index], "--chr")
    if settings.extract is not None:
        filters.keep(read_variant_list(settings.extract, variants), "--extract")
    if settings.exclude is not None:
        filters.keep(~read_variant_list(settings.exclude, variants, must_match=False), "--exclude")
    filters.require_some("No variant is left")
    return filters
