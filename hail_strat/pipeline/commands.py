"""Each command, from an open study to what it finds.

A command's own modules are imported when it runs: those of the others would slow a small run by a tenth.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from hail_strat.data.associations import Associations
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.panel import MarkerPanel
from hail_strat.data.settings import Settings
from hail_strat.pipeline.given_axes import GivenAxes
from hail_strat.pipeline.graph import with_components
from hail_strat.pipeline.losses import warn_of_uneven_losses
from hail_strat.pipeline.new_fit import fit_axes
from hail_strat.pipeline.study import Study
from hail_strat.support import progress


class Findings(NamedTuple):
    """The cohort may have gained covariates, or lost phenotypes that cannot be tested."""

    cohort: Cohort
    fit: Fit
    associations: Associations | None = None
    panel: MarkerPanel | None = None


def analyse(study: Study, settings: Settings, given: GivenAxes, named: Collection[str]) -> Findings:
    """``named`` holds the options that the user gave, even if with their default values."""
    findings = _run_command(study, settings, given, named)
    for name, reason in findings.cohort.skipped_phenotypes.items():
        progress.warn(f"The phenotype {name} is skipped. {reason}")
    if findings.fit.is_family_cohort:
        _warn_of_families(settings, findings)
    warn_of_uneven_losses(
        findings.cohort, findings.fit, _left_out(findings, settings.association.keep_related)
    )
    return findings


def _run_command(study: Study, settings: Settings, given: GivenAxes, named: Collection[str]) -> Findings:
    if settings.command == "eigenstrat":
        from hail_strat.pipeline.eigenstrat import fit_and_test

        return Findings(*fit_and_test(study, settings, given, named))
    panel = None
    if settings.command == "aims":
        from hail_strat.pipeline.aims import choose_panel
        from hail_strat.pipeline.candidates import PanelRecipe

        recipe = PanelRecipe(settings.screening, settings.axes, settings.graph, settings.panel)
        fit, panel = choose_panel(study, recipe)
    elif settings.fits_axes:
        fit = fit_axes(study, settings)
    else:
        from hail_strat.pipeline.reuse import project

        fit = project(study, settings, given)
    return Findings(with_components(study.cohort, fit), fit, panel=panel)


def _left_out(findings: Findings, keep_related: bool) -> np.ndarray:
    """Flags the samples that a test left out; without one, those that it would."""
    tests = [] if findings.associations is None else findings.associations.phenotypes
    if keep_related or not tests or any(test.mixed_model is None for test in tests):
        return findings.fit.left_out(keep_related)
    return np.asarray(findings.fit.left_out(keep_related=True) | findings.fit.roles.duplicates)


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
