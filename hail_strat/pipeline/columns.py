"""Phenotypes, covariates and labels, from the input itself or from tables."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import NormalDist
from typing import TypeVar

import numpy as np
import polars as pl

from hail_strat.data.settings import ColumnSettings
from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.source import Genotypes
from hail_strat.inputs.array_columns import as_table
from hail_strat.inputs.interface import Input
from hail_strat.support.option_rules import flag_of, words
from plink_adapter.columns import read_columns
from plink_adapter.covariates import Covariates, as_covariates, read_covariates, safe_names
from plink_adapter.errors import InputError
from plink_adapter.labels import read_labels
from plink_adapter.phenotypes import Phenotype, as_phenotype, fam_phenotype, table_phenotype
from plink_adapter.sex import read_sex
from plink_adapter.values import Column, as_categories
from plink_adapter.variant_lists import named_by

_Given = TypeVar("_Given", pl.Series, Column, Phenotype)
#: The usable phenotypes, and the reason for each of the others.
Usable = tuple[list[Phenotype], dict[str, str]]


def usable_phenotypes(given: Iterable[_Given], check: Callable[[_Given], Phenotype]) -> Usable:
    """One that ``check`` refuses is skipped, unless it refuses all."""
    usable, skipped = [], {}
    for each in given:
        try:
            usable.append(check(each))
        except InputError as error:
            skipped[each.name] = str(error)
    if skipped and not usable:
        raise InputError(next(iter(skipped.values())))
    return usable, skipped


def phenotypes(opened: Input, kept: np.ndarray, settings: ColumnSettings, *, for_test: bool) -> Usable:
    chosen, skipped = _stored_phenotypes(opened, settings, for_test)
    if not kept.all():
        chosen = [replace(each, values=each.values[kept]) for each in chosen]
    if not settings.quantile_normalize:
        return chosen, skipped
    if all(phenotype.is_binary for phenotype in chosen):
        raise InputError("--quantile-normalize has no effect without a quantitative phenotype. Leave it out.")
    return [each if each.is_binary else _quantile_normalized(each) for each in chosen], skipped


def covariates(opened: Input, kept: np.ndarray, settings: ColumnSettings, threads: Engine) -> Covariates:
    stored = _stored_covariates(opened, settings)
    if ids := list(dict.fromkeys(words(settings.condition) or ())):
        dosages = _dosages_of(ids, opened, threads)
        stored = Covariates(safe_names([*stored.names, *ids]), np.hstack([stored.values, dosages.T]))
    return Covariates(stored.names, stored.values[kept])


def with_sex(opened: Input, settings: ColumnSettings) -> Input:
    if settings.sex is None:
        return opened
    sex = read_sex(as_table(settings.sex, opened.samples, "sex", "SEX"), opened.samples)
    return replace(opened, samples=opened.samples.with_columns(sex))


def stored_labels(opened: Input, settings: ColumnSettings) -> pl.Series | None:
    """Of every sample, since they may choose the ones to keep."""
    if opened.columns.labels:
        values = opened.columns.labels[0]
        return _present(as_categories(Column(values.name, values)), "label")
    if settings.labels is None:
        _refuse_without_table("--labels", label_name=settings.label_name)
        return None
    table = as_table(settings.labels, opened.samples, "labels", "LABEL")
    return read_labels(table, opened.samples, name=settings.label_name)


def _stored_phenotypes(opened: Input, settings: ColumnSettings, for_test: bool) -> Usable:
    samples, zero_one, ids = opened.samples, settings.zero_one, opened.samples["IID"]
    if (own := opened.columns.phenotypes) is not None:
        return usable_phenotypes(
            own,
            lambda values: as_phenotype(
                values.name, _present(values, "phenotype"), zero_one=zero_one, ids=ids
            ),
        )
    if settings.pheno is not None:
        table = as_table(settings.pheno, samples, "phenotype", "PHENO")
        columns = read_columns(table, samples, names=words(settings.pheno_name), default_name="PHENO")
        return usable_phenotypes(columns, lambda column: table_phenotype(column, zero_one))
    _refuse_without_table("--pheno", pheno_name=settings.pheno_name)
    try:
        phenotype = fam_phenotype(samples, zero_one=zero_one)
    except InputError:
        # Only the test needs the column; elsewhere it may as well hold population names.
        if for_test:
            raise
        phenotype = None
    return [] if phenotype is None else [phenotype], {}


def _stored_covariates(opened: Input, settings: ColumnSettings) -> Covariates:
    samples, categorical = opened.samples, words(settings.cat_covar)
    if opened.columns.covariates:
        return as_covariates(
            pl.DataFrame(opened.columns.covariates), categorical=categorical, ids=samples["IID"]
        )
    if settings.covar is not None and opened.columns.covariates is None:
        table = as_table(settings.covar, samples, "covariates", "COVAR")
        return read_covariates(table, samples, names=words(settings.covar_name), categorical=categorical)
    _refuse_without_table("--covar", covar_name=settings.covar_name, cat_covar=settings.cat_covar)
    return Covariates([], np.empty((samples.height, 0)))


def _refuse_without_table(table: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f"{flag_of(name)} chooses columns of {table}, which is not given. Add {table} FILE."
            )


def _present(values: pl.Series, noun: str) -> pl.Series:
    if not values.count():
        raise InputError(
            f"The {noun} {values.name} is missing for every sample. Check the join that made it."
        )
    return values


def _quantile_normalized(phenotype: Phenotype) -> Phenotype:
    """As in plink2: the normal quantile at (rank - 1/2) / n, where ties share their mean rank."""
    is_present, values = ~np.isnan(phenotype.values), phenotype.values.copy()
    _, codes, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return phenotype
    shares = (np.cumsum(counts) - counts / 2) / len(codes)
    values[is_present] = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float)[codes]
    return replace(phenotype, values=values, coding=f"{phenotype.coding}, quantile-normalized")


def _dosages_of(ids: list[str], opened: Input, threads: Engine) -> np.ndarray:
    """(len(ids), stored samples). The run's filters need not keep these variants."""
    rows = np.flatnonzero(named_by(pl.Series(ids), opened.variants) & opened.variants.is_biallelic)
    found = opened.variants.take(rows, ["SNP"])["SNP"].to_list()
    for name in ids:
        if (count := found.count(name)) != 1:
            cause = (
                f"{count:,} variants have that ID. Make the IDs unique"
                if count
                else "no biallelic variant has that ID"
            )
            raise InputError(f"--condition names {name!r}, but {cause}.")
    chosen = rows[[found.index(name) for name in ids]]
    return (
        Genotypes.of(opened.readers.parts, threads).select(variants=chosen).map_dosages(lambda b: b.dosages)
    )
