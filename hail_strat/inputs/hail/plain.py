"""Turns Hail's objects, as the data or as options, into a plain MatrixTable and plain settings."""

import os
from typing import Any

import hail as hl

from hail_strat.data.keywords import replaced, values_of
from hail_strat.data.settings import EntrySettings, Settings
from hail_strat.data.variant_keys import VariantKeys
from hail_strat.inputs.hail import collected, is_hail_object, keys, variant_dataset
from hail_strat.inputs.hail.columns import check_source, expressions_of, field_at
from hail_strat.inputs.hail.entries import chosen_entries, with_plain_entries
from hail_strat.inputs.hail.filters import as_table, chosen_columns, chosen_rows, removal_counts, why_removed
from hail_strat.inputs.hail.kept_export import MADE_FROM
from hail_strat.inputs.hail.loadings import model_of
from hail_strat.inputs.hail.matrix_table import REMOVED, check_matrix_table
from hail_strat.inputs.hail.packing import Places, packed, unpacked
from hail_strat.inputs.hail.sex import GIVEN_SEX, sex_codes
from hail_strat.support.option_rules import flag_of, words
from plink_adapter import storage
from plink_adapter.errors import InputError

_OF_COLUMNS = ("keep", "remove", "fit_samples")
_OF_ROWS = ("extract", "exclude", "fit_variants", "candidates", "include")
_NOUNS = {"pheno": "phenotype", "covar": "covariate", "labels": "label"}
#: The row and column field that carries the user's expressions through filters.
_CHOSEN_ROWS, _CHOSEN_COLUMNS, _VALUES = "_chosen_rows", "_chosen_columns", "_values"


def plain_input(data: Any, settings: Settings) -> tuple[Any, Settings]:
    """Whatever can be refused without reading a genotype is refused here."""
    settings = replaced(settings, _self_contained(settings))
    if is_hail_object(data):
        return _plain_matrix_table(data, settings)
    for option, value in values_of(settings):
        if is_hail_object(value):
            raise InputError(
                f"{option.name}= is a Hail object, but the data is no MatrixTable to join it to. Give a "
                "file, a DataFrame or a list of IDs."
            )
    return data, settings


def _self_contained(settings: Settings) -> dict[str, Any]:
    """The options that need no MatrixTable to be understood."""
    convert = {
        "model": model_of,
        "eigenvec": collected.given_scores,
        "related_pairs": lambda pairs: collected.pair_list(pairs, settings.screening.king_cutoff),
        "fit_exclude_regions": collected.region_list,
    }
    return {
        option.name: convert[option.name](value)
        for option, value in values_of(settings)
        if option.name in convert and is_hail_object(value)
    }


def _plain_matrix_table(data: Any, settings: Settings) -> tuple[Any, Settings]:
    vds = data if isinstance(data, hl.vds.VariantDataset) else None
    mt = data if vds is None else vds.variant_data
    check_matrix_table(mt)
    columns, rows = (
        _selections(mt, settings, _OF_COLUMNS, "column"),
        _selections(mt, settings, _OF_ROWS, "row"),
    )
    _check_files(settings, {*columns, *rows})
    if vds is None:
        variant_dataset.refuse_sparse(mt, is_screened=settings.screening.min_call_rate > 0)
        entries, made_from = chosen_entries(mt, settings.entries), [mt]
    else:
        entries = EntrySettings("GT", None)
        call_field = variant_dataset.call_field_of(mt, settings.entries)
        made_from = [vds.reference_data, mt[call_field]]
    changes: dict[str, Any] = dict(vars(entries))
    is_plain = vds is None and with_plain_entries(mt, entries) is mt
    if is_plain and not columns and not rows and settings.columns.sex is None:
        return mt, replaced(settings, changes)

    mt, places = _with_expressions(mt, settings, columns, rows)
    if vds is not None:
        mt = _split(vds, mt, call_field, rows)
    mt, removed_rows = _filtered_rows(mt, rows, words(settings.columns.condition))
    changes |= dict.fromkeys([*columns, *rows]) | _lists(mt, columns, rows)
    mt = with_plain_entries(mt, entries) if vds is None else variant_dataset.with_reference_calls(vds, mt)
    mt, removed_columns = _filtered_columns(mt, columns)
    vars(mt).update({REMOVED: (removed_columns, removed_rows), MADE_FROM: made_from})
    changes |= {option: unpacked(mt[_VALUES][option], each) for option, each in places.items()}
    return mt, replaced(settings, changes | {"sex": None})


def _selections(mt: Any, settings: Settings, names: tuple[str, ...], axis: str) -> dict[str, Any]:
    """Those of these options that are Hail's objects, or the names of boolean fields."""
    given = {option.name: value for option, value in values_of(settings) if option.name in names}
    for name, value in given.items():
        if isinstance(value, str) and isinstance(
            field := field_at(mt, value, axis), hl.expr.BooleanExpression
        ):
            given[name] = field
    return {name: as_table(value, name, axis) for name, value in given.items() if is_hail_object(value)}


def _check_files(settings: Settings, resolved: set[str]) -> None:
    """They are read once the IDs are known, which is after the export."""
    lists = {*_OF_COLUMNS, *_OF_ROWS, "related_pairs", "eigenvec"} - resolved
    for option, value in values_of(settings):
        is_file = option.name in lists and isinstance(value, str | os.PathLike)
        if is_file and storage.size(storage.normalize(value)) is None:
            raise InputError(
                f"{flag_of(option.name)} names {storage.redact(value)}, which does not exist. Check the path."
            )


def _with_expressions(
    mt: Any, settings: Settings, columns: dict[str, Any], rows: dict[str, Any]
) -> tuple[Any, dict[str, Places]]:
    """The user's expressions as fields, since they belong to ``mt`` and to nothing that is made from it."""
    values = {
        option: packed(named)
        for option, noun in _NOUNS.items()
        if (named := expressions_of(mt, getattr(settings.columns, option), None, noun)) is not None
    }
    column_fields = {
        _VALUES: hl.struct(**{option: struct for option, (struct, _) in values.items()}),
        _CHOSEN_COLUMNS: hl.struct(
            **{name: chosen_columns(mt, each, name) for name, each in columns.items()}
        ),
    }
    if (sex := settings.columns.sex) is not None:
        column_fields[GIVEN_SEX] = sex_codes(_sex_expression(mt, sex))
    flags = hl.struct(**{name: chosen_rows(mt, each, name) for name, each in rows.items()})
    mt = mt._annotate_all(row_exprs={_CHOSEN_ROWS: flags}, col_exprs=column_fields)
    return mt, {option: places for option, (_, places) in values.items()}


def _sex_expression(mt: Any, given: Any) -> Any:
    expression = field_at(mt, given) if isinstance(given, str) else given
    if not isinstance(expression, hl.expr.Expression) or "row" in expression._indices.axes:
        raise InputError(
            "sex= takes a column expression, or the name of a column field. The fields are: "
            f"{', '.join(mt.col.flatten())[:200]}."
        )
    check_source(mt, expression, "sex=")
    return expression


def _split(vds: Any, variant_data: Any, call_field: str, rows: dict[str, Any]) -> Any:
    """A Table may name a variant as it was, or as it is once split."""
    mt = variant_dataset.split_variants(vds, variant_data, call_field)
    flags = {
        name: mt[_CHOSEN_ROWS][name] | chosen_rows(mt, each, name)
        for name, each in rows.items()
        if isinstance(each, hl.Table) and len(each.key) == 2
    }
    return mt.annotate_rows(**{_CHOSEN_ROWS: mt[_CHOSEN_ROWS].annotate(**flags)})


def _filtered_rows(
    mt: Any, rows: dict[str, Any], conditioned: list[str] | None
) -> tuple[Any, dict[str, int]]:
    """The ``conditioned`` variants stay, since their dosages are needed."""
    if not rows.keys() & {"extract", "exclude"}:
        return mt, {}
    reason = why_removed(mt[_CHOSEN_ROWS], "extract", "exclude")
    if conditioned:
        reason = hl.or_missing(~hl.literal(set(conditioned)).contains(keys.variant_id(mt)), reason)
    return mt.filter_rows(hl.is_missing(reason)), removal_counts(
        mt.aggregate_rows(hl.agg.counter(reason)), "variant"
    )


def _filtered_columns(mt: Any, columns: dict[str, Any]) -> tuple[Any, dict[str, int]]:
    if not columns.keys() & {"keep", "remove"}:
        return mt, {}
    reason = why_removed(mt[_CHOSEN_COLUMNS], "keep", "remove")
    return mt.filter_cols(hl.is_missing(reason)), removal_counts(
        mt.aggregate_cols(hl.agg.counter(reason)), "sample"
    )


def _lists(mt: Any, columns: dict[str, Any], rows: dict[str, Any]) -> dict[str, Any]:
    """The selections that restrict a step, and not the whole run."""
    lists: dict[str, Any] = {}
    if "fit_samples" in columns:
        chosen = mt.filter_cols(mt[_CHOSEN_COLUMNS].fit_samples)
        lists["fit_samples"] = collected.sample_list(chosen.cols(), "fit_samples")
    for name in rows.keys() - {"extract", "exclude"}:
        variants = collected.variant_list(mt.filter_rows(mt[_CHOSEN_ROWS][name]).rows())
        if not variants.height:
            raise InputError(f"{name}= chooses no variant. Check the expression, or the keys of the Table.")
        lists[name] = VariantKeys(variants)
    return lists
