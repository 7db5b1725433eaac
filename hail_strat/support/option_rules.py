"""How an option is declared, and checked. Flags, keywords and their help all come from these declarations."""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any, Protocol

from plink_adapter.errors import InputError


class InMemory(Protocol):
    """What stands for a file in Python: a DataFrame, Series, array, list of IDs or Hail expression."""


File = str | os.PathLike[str] | InMemory
Names = str | int | Sequence[str | int]


def option(default: Any, text: str, **rules: Any) -> Any:
    """A dataclass field with its help text and its rules.

    The rules: ``kind`` (int, float, bool, str, or "file" or "words"; by default the default's type),
    ``choices``, ``range`` (closed), ``commands`` (that take it), ``paper`` (its default under that preset),
    ``turns_on`` (the step that giving it brings back under that preset), ``flag``, and for the help ``group``
    and ``metavar``. A bool that is ``negatable`` has a ``--no-`` flag.
    """
    return field(default=default, metadata={"help": text, "kind": type(default), **rules})


def flag_of(name: str, rules: Mapping[str, Any] | None = None) -> str:
    return str((rules or {}).get("flag", "--" + name.replace("_", "-")))


def help_of(declared: Any) -> str:
    """The help text of a field, with its defaults."""
    default, rules = declared.default, declared.metadata
    if default is None or (default is False and "paper" not in rules):
        return str(rules["help"])
    on_paper = f"; {_shown(rules['paper'])} with --preset paper" if "paper" in rules else ""
    return f"{rules['help']} (default: {_shown(default)}{on_paper})"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def words(value: Any) -> list[str] | None:
    """A list of names, from a sequence or from text with commas, as PLINK takes them."""
    if value is None:
        return None
    items = [value] if isinstance(value, str | int | float) else value
    return [word.strip() for item in items for word in str(item).split(",") if word.strip()]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    # Without the dashes, which every two flags have in common.
    names = {name.lstrip("-").lower(): name for name in known}
    closest = difflib.get_close_matches(word.lstrip("-").lower(), names, 1)
    return "".join(f" Did you mean {names[near]}?" for near in closest)


def check_names(given: Iterable[str], known: Iterable[str], command: str) -> None:
    names = list(known)
    for name in given:
        if name not in names:
            raise InputError(f"{command} has no option {name!r}.{did_you_mean(name, names)}")


def check_values(options: Any) -> None:
    """Check each field of a dataclass against its rules. A field left at None is not given."""
    for declared in fields(options):
        value, rules = getattr(options, declared.name), declared.metadata
        given, choices = f"{flag_of(declared.name, rules)} is {value!r}", rules.get("choices", ())
        if (value is None and declared.default is None) or (isinstance(value, str) and value in choices):
            continue
        if "range" in rules:
            low, high = rules["range"]
            kind, noun = (Integral, "a whole number") if rules["kind"] is int else (Real, "a number")
            if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:
                raise InputError(
                    f"{given}. Give {' or '.join([f'{noun} from {low:,} to {high:,}', *choices])}."
                )
        elif choices:
            hint = did_you_mean(str(value), choices)
            raise InputError(f"{given}, which is not known.{hint} Choose from {', '.join(choices)}.")
        elif rules["kind"] is bool and value not in (True, False):
            raise InputError(f"{given}. Give True or False.")
        elif rules["kind"] in (str, "file") and isinstance(value, Real):
            raise InputError(
                f"{given}. Give {'a file, or the data itself' if rules['kind'] == 'file' else 'text'}."
            )
        elif rules["kind"] is str and isinstance(value, list | tuple):
            raise InputError(f"{given}. Give one name, not a list.")
