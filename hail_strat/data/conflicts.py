"""Options that are missing, contradict each other, or would have no effect."""

from collections.abc import Iterator
from dataclasses import Field
from typing import Any

from hail_strat.data.settings import Settings
from hail_strat.support.option_rules import flag_of
from plink_adapter.errors import InputError

_OUTLIERS = ("outlier_rounds", "outlier_sd", "small_populations")
_SLAP = ("lambda1", "lambda2", "group_size")


def check_together(settings: Settings, asked: dict[str, Field[Any]]) -> None:
    """``asked`` holds the options whose value asks for something. To turn a step off is always allowed."""
    if settings.command == "aims" and settings.panel.size is None:
        raise InputError("aims needs --size: the number of variants in the panel.")
    if settings.command == "project" and settings.projection.model is None:
        raise InputError("project needs --model: the P.model that pca, eigenstrat or aims wrote.")
    if settings.axes.k == 0 and settings.command != "eigenstrat":
        raise InputError(f"--k is 0, but {settings.command} needs an axis. Only eigenstrat can do without.")
    if settings.filters.keep_males and settings.filters.keep_females:
        raise InputError("--keep-males and --keep-females leave nobody. Give one of them.")
    if len(sources := _sources_of_axes(settings)) > 1:
        raise InputError(f"{' and '.join(sources)} each say where the axes come from. Give one of them.")
    for names, circumstance in (*_unused_by_axes(settings), *_unused_by_steps(settings)):
        for name in names:
            if name in asked:
                flag = flag_of(name, asked[name].metadata)
                raise InputError(f"{flag} has no effect {circumstance}. Leave it out.")


def _sources_of_axes(settings: Settings) -> list[str]:
    """The flags that each replace the fitting of principal axes."""
    is_given = {
        "--model": settings.projection.model is not None,
        "--eigenvec": settings.projection.eigenvec is not None,
        "--axes laplacian": settings.axes.axes == "laplacian",
        "--k 0": settings.axes.k == 0,
    }
    return [flag for flag in is_given if is_given[flag]]


def _unused_by_axes(settings: Settings) -> Iterator[tuple[tuple[str, ...], str]]:
    for source in _sources_of_axes(settings):
        yield ("grm", "loadings", "solver", *_OUTLIERS), f"with {source}, which fits no principal axes"
        if settings.projection.model is None:
            yield ("shrinkage",), f"with {source}"
        if not settings.fits_axes:
            names = "fit_samples", "fit_label", "fit_variants", "fit_exclude_regions", "long_range_ld"
            yield names, f"with {source}: it restricts a fit, and there is none"
    if settings.projection.model is None:
        yield ("min_overlap",), "without --model"
    needed = "--method slap" if settings.command == "aims" else "--axes laplacian"
    if settings.builds_graph:
        yield ("solver",), "on Laplacian axes"
    else:
        yield ("epsilon", "t", "landmarks", "weights"), f"without {needed}"
    if settings.panel.method != "slap":
        yield _SLAP, f"without {needed}"


def _unused_by_steps(settings: Settings) -> Iterator[tuple[tuple[str, ...], str]]:
    screening, columns = settings.screening, settings.columns
    if not settings.axes.outlier_rounds:
        yield _OUTLIERS, "with --outlier-rounds 0"
    if not screening.prune:
        yield ("prune_r2", "prune_kb"), "with --no-prune"
    if not screening.kinship and screening.related_pairs is None:
        yield ("king_cutoff",), "with --no-kinship"
    if columns.labels is None and columns.label_name is None and settings.panel.splits:
        yield ("splits",), "without --labels"
    writes_grm = settings.output.grm or settings.command == "gram"
    if not any((settings.quality.hwe, settings.quality.maf, settings.quality.mac, writes_grm)):
        yield ("nonfounders",), "without --hwe, --maf, --mac or --grm"
    if settings.resources.engine == "threads":
        yield ("spark",), "with --engine threads"
