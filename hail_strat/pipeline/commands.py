"""Each command, from an open study to what it finds."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hail_strat.data.associations import Associations
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit, Status
from hail_strat.data.panel import MarkerPanel
from hail_strat.data.settings import Settings
from hail_strat.methods.noise import MAX_AUTO_K
from hail_strat.pipeline.association import KinshipSource, associate
from hail_strat.pipeline.design import check_design
from hail_strat.pipeline.existing_axes import with_screening
from hail_strat.pipeline.given_axes import GivenAxes
from hail_strat.pipeline.kinship_variants import choose_kinship_variants, own_genotypes
from hail_strat.pipeline.laplacian import fit_laplacian, with_components
from hail_strat.pipeline.leads import with_leads
from hail_strat.pipeline.losses import warn_of_uneven_losses
from hail_strat.pipeline.pca import DEFAULT_K, check_k, fit_pca
from hail_strat.pipeline.reuse import axes_for_test, project
from hail_strat.pipeline.saved_kinship import has_same_rows, saved_genotypes
from hail_strat.pipeline.screening import screen
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.chromosomes import Chromosome

MAX_LOGGED_CODINGS = 10


class Findings(NamedTuple):
    """The cohort may have gained covariates, or lost phenotypes that cannot be tested."""

    cohort: Cohort
    fit: Fit
    associations: Associations | None = None
    panel: MarkerPanel | None = None


def analyse(study: Study, settings: Settings, given: GivenAxes, named: Collection[str]) -> Findings:
    """``named`` holds the options that the user gave, even if with their default values."""
    if settings.command == "eigenstrat":
        findings = _eigenstrat(study, settings, given, named)
    elif settings.command == "aims":
        findings = _aims(study, settings)
    else:
        fit = _fit_axes(study, settings) if settings.fits_axes else project(study, settings, given)
        findings = Findings(with_components(study.cohort, fit), fit)
    for name, reason in findings.cohort.skipped_phenotypes.items():
        progress.warn(f"The phenotype {name} is skipped. {reason}")
    if findings.fit.is_family_cohort:
        _warn_of_families(settings, findings)
    warn_of_uneven_losses(
        findings.cohort, findings.fit, _left_out(findings, settings.association.keep_related)
    )
    return findings


def _left_out(findings: Findings, keep_related: bool) -> np.ndarray:
    """Flags the samples that a test left out; without one, those that it would."""
    tests = [] if findings.associations is None else findings.associations.phenotypes
    if keep_related or not tests or any(test.mixed_model is None for test in tests):
        return findings.fit.left_out(keep_related)
    return np.asarray(findings.fit.left_out(keep_related=True) | findings.fit.roles.duplicates)


def _fit_axes(study: Study, settings: Settings, testable_axes: int | None = None) -> Fit:
    """``testable_axes`` is the most that a test of these samples allows; None if there is to be none."""
    if not settings.builds_graph:
        check_k(study.cohort, settings.axes)
    screening = screen(study, settings.screening)
    if settings.builds_graph:
        # An axis too weak to count as real can still confound.
        least_k = 1 if testable_axes is None or settings.axes.k else min(DEFAULT_K, testable_axes)
        shrinks: tuple[Status, ...] = ()
        fit = fit_laplacian(study, screening, settings.axes, settings.graph, least_k)
    else:
        shrinks = _shrinking(settings)
        fit = fit_pca(study, screening, settings.axes, shrinks, testable_axes or MAX_AUTO_K)
    return replace(
        fit,
        unseen_share=screening.unseen_share() * fit.roles.having(*shrinks),
        kinship_variants=choose_kinship_variants(study, screening),
    )


def _shrinking(settings: Settings) -> tuple[Status, ...]:
    """The samples whose projected scores are corrected. smartpca leaves its outliers as they are."""
    if settings.projection.shrinkage is False:
        return ()
    spares_outliers = settings.projection.shrinkage is None and settings.general.preset == "paper"
    return tuple(status for status in Status if not (spares_outliers and status == Status.OUTLIER))


@contextlib.contextmanager
def _fit_for_test(
    study: Study, settings: Settings, given: GivenAxes, named: Collection[str], testable_axes: int
) -> Iterator[tuple[Fit, KinshipSource]]:
    """A new or an earlier fit, with the genotypes of its kinship. The test cannot tell which it has."""
    if settings.fits_axes:
        fit = _fit_axes(study, settings, testable_axes)
        assert fit.kinship_variants is not None
        yield fit, own_genotypes(study, fit.kinship_variants)
        return
    fit, saved_rows = axes_for_test(study, settings, given, named, testable_axes)
    if given.saved is not None and saved_rows is not None:
        # The plain test's verdict uses the kinship where it is at hand, but is not worth opening files for.
        if settings.association.mixed is False and not has_same_rows(
            study.cohort.stored_variants, given.saved
        ):
            yield fit, None
            return
        with saved_genotypes(study, given.saved, saved_rows, settings.resources) as kinship:
            yield fit, kinship
    elif settings.screens:
        screening = screen(study, settings.screening)
        yield with_screening(fit, screening), own_genotypes(study, choose_kinship_variants(study, screening))
    else:
        yield fit, None


def _eigenstrat(study: Study, settings: Settings, given: GivenAxes, named: Collection[str]) -> Findings:
    cohort, testable_axes = check_design(study.cohort, settings.association, settings.axes.fixed_k)
    for phenotype in cohort.phenotypes[:MAX_LOGGED_CODINGS]:
        progress.say(f"Phenotype {phenotype.name}: {phenotype.coding}.")
    if (
        cohort.phenotypes
        and cohort.genome.on(Chromosome.X, Chromosome.Y).any()
        and not cohort.samples["SEX"].sum()
    ):
        progress.warn(
            "No sample has a known sex, so X is not adjusted for it and Y is not tested. Give --sex."
        )
    study = replace(study, cohort=cohort)
    with _fit_for_test(study, settings, given, named, testable_axes) as (fit, kinship):
        study = study.with_cohort(with_components(cohort, fit))
        if cohort.phenotypes:
            associations = associate(study, fit, kinship, settings.association)
            return Findings(study.cohort, fit, with_leads(study, fit, associations, settings.clumping))
    progress.warn(
        "There is no phenotype, so nothing was tested. Add one with --pheno FILE, or in Python with "
        "phenotype=mt.height."
    )
    return Findings(study.cohort, fit)


def _aims(study: Study, settings: Settings) -> Findings:
    # Here, because they bring SciPy.
    from hail_strat.pipeline.aims import choose_panel
    from hail_strat.pipeline.candidates import PanelRecipe

    fit, panel = choose_panel(
        study, PanelRecipe(settings.screening, settings.axes, settings.graph, settings.panel)
    )
    return Findings(with_components(study.cohort, fit), fit, panel=panel)


def _warn_of_families(settings: Settings, findings: Findings) -> None:
    fact = "Most samples have close relatives, so they were fitted together"
    if findings.associations is None:
        progress.warn(f"{fact}. Test them with a mixed model, as eigenstrat does.", lead=True)
    elif settings.association.mixed is False:
        progress.warn(
            f"{fact}, and the plain test does not model relatedness: its P-values are too small if the "
            "phenotype runs in families. Use the mixed model, with --mixed.",
            lead=True,
        )
