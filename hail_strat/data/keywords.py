"""From flags or keywords to `Settings`, and back to plain values for the summary."""

import os
from collections.abc import Iterator
from dataclasses import Field, fields, replace
from typing import Any

import numpy as np

from hail_strat.data.conflicts import check_together
from hail_strat.data.settings import Settings
from hail_strat.support.option_rules import check_names, check_values
from plink_adapter import storage
from plink_adapter.errors import InputError

#: Hail's names for two of PLINK's flags.
ALIASES = {"phenotype": "pheno", "covariates": "covar"}
_GROUPS: dict[str, Any] = {group.name: group.type for group in fields(Settings) if group.name != "command"}
#: Every option by its name.
OPTIONS: dict[str, Field[Any]] = {
    option.name: option for group in _GROUPS.values() for option in fields(group)
}
DEMO_OPTIONS = [OPTIONS[name] for name in ("seed", "threads", "no_report", "overwrite")]


def options_of(command: str) -> list[Field[Any]]:
    return [option for option in OPTIONS.values() if command in option.metadata["commands"]]


def settings_of(command: str, keywords: dict[str, Any]) -> Settings:
    """Check the keywords of ``command``, and fill in what its preset implies. None stands for not given."""
    keywords = _without_aliases(keywords)
    check_names(keywords, [option.name for option in options_of(command)], command)
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in keywords.items()
        if value is not None
    }
    groups = {
        name: group(**{option.name: given[option.name] for option in fields(group) if option.name in given})
        for name, group in _GROUPS.items()
    }
    for group in groups.values():
        check_values(group)
    settings = Settings(command, **groups)
    if given.get("preset", "paper" if command == "gram" else "default") == "paper":
        settings = replaced(settings, _paper_defaults(settings, given) | given)
    check_together(
        settings, {name: OPTIONS[name] for name in given if _asks_for_something(name, given[name])}
    )
    return settings


def _asks_for_something(name: str, value: Any) -> bool:
    """Whether a value asks for anything: a switch that is on, or what is neither a default nor "off"."""
    default, rules = OPTIONS[name].default, OPTIONS[name].metadata
    if rules["kind"] is bool:
        return bool(value)
    return default is None or (value != default and (name, value) != ("outlier_rounds", 0))


def input_files(settings: Settings) -> list[str]:
    values = (value for option, value in values_of(settings) if option.metadata["kind"] == "file")
    return [os.fspath(value) for value in values if isinstance(value, str | os.PathLike)]


def without_data(settings: Settings) -> Settings:
    """The settings that a result keeps: a DataFrame or a Hail expression leaves only its type's name."""
    return replaced(settings, {option.name: _plain(value) for option, value in values_of(settings)})


def described(settings: Settings) -> dict[str, Any]:
    """The settings of the command, for the summary: plain values, and no credentials."""
    return {
        option.name: _redacted(_plain(value))
        for option, value in values_of(settings)
        if settings.command in option.metadata["commands"]
    }


def values_of(settings: Settings) -> Iterator[tuple[Field[Any], Any]]:
    """Every option, with its value."""
    for group in (getattr(settings, name) for name in _GROUPS):
        yield from ((option, getattr(group, option.name)) for option in fields(group))


def replaced(settings: Settings, values: dict[str, Any]) -> Settings:
    groups: dict[str, Any] = {
        name: replace(
            getattr(settings, name),
            **{option.name: values[option.name] for option in fields(group) if option.name in values},
        )
        for name, group in _GROUPS.items()
    }
    return replace(settings, **groups)


def _without_aliases(keywords: dict[str, Any]) -> dict[str, Any]:
    keywords = dict(keywords)
    for alias, name in ALIASES.items():
        if (value := keywords.pop(alias, None)) is not None:
            if keywords.get(name) is not None:
                raise InputError(
                    f"{alias}= and {name}= are the same option. Give one, and choose columns with "
                    f"{name}_name=."
                )
            keywords[name] = value
    return keywords


def _paper_defaults(settings: Settings, given: dict[str, Any]) -> dict[str, Any]:
    defaults = {
        name: option.metadata["paper"] for name, option in OPTIONS.items() if "paper" in option.metadata
    }
    defaults |= {
        OPTIONS[name].metadata["turns_on"]: True for name in given if "turns_on" in OPTIONS[name].metadata
    }
    # Zhang (2010) filters variants, and Price et al. (2006) do not.
    if settings.command == "aims" or settings.builds_graph:
        del defaults["min_maf"], defaults["max_missing"]
    return defaults | {"preset": "paper"}


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple) and len(value) <= 100 and all(isinstance(item, str) for item in value):
        return list(value)
    return value if value is None or isinstance(value, str | int | float) else f"<{type(value).__name__}>"


def _redacted(value: Any) -> Any:
    if isinstance(value, list):
        return [storage.redact(item) for item in value]
    return storage.redact(value) if isinstance(value, str) else value
