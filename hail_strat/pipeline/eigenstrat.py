"""The ``eigenstrat`` command: new or earlier axes, and the test on them."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import replace

from hail_strat.data.associations import Associations
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.settings import Settings
from hail_strat.pipeline.association import KinshipSource, associate
from hail_strat.pipeline.design import check_design
from hail_strat.pipeline.existing_axes import with_screening
from hail_strat.pipeline.given_axes import GivenAxes
from hail_strat.pipeline.graph import with_components
from hail_strat.pipeline.kinship_variants import choose_kinship_variants, own_genotypes
from hail_strat.pipeline.leads import with_leads
from hail_strat.pipeline.new_fit import fit_axes
from hail_strat.pipeline.reuse import axes_for_test
from hail_strat.pipeline.saved_kinship import has_same_rows, saved_genotypes
from hail_strat.pipeline.screening import screen
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.chromosomes import Chromosome

MAX_LOGGED_CODINGS = 10


def fit_and_test(
    study: Study, settings: Settings, given: GivenAxes, named: Collection[str]
) -> tuple[Cohort, Fit, Associations | None]:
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
            return study.cohort, fit, with_leads(study, fit, associations, settings.clumping)
    progress.warn(
        "There is no phenotype, so nothing was tested. Add one with --pheno FILE, or in Python with "
        "phenotype=mt.height."
    )
    return study.cohort, fit, None


@contextlib.contextmanager
def _fit_for_test(
    study: Study, settings: Settings, given: GivenAxes, named: Collection[str], testable_axes: int
) -> Iterator[tuple[Fit, KinshipSource]]:
    """A new or an earlier fit, with the genotypes of its kinship. The test cannot tell which it has."""
    if settings.fits_axes:
        fit = fit_axes(study, settings, testable_axes)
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
