"""How an option is declared, and checked. The command line is generated from the same declarations."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import field, fields
from numbers import Integral, Real
from typing import Any

from plink_adapter.errors import InputError


def option(default: Any, text: str, **rules: Any) -> Any:
    """A dataclass field with its help text and its rules.

    The rules: ``kind`` (int, float, bool, str, or "file" or "words"; by default the default's type),
    ``choices``, ``range`` (closed), ``commands`` (that take it), ``flag``, and for the help ``group``
    and ``metavar``.
    """
    return field(default=default, metadata={"help": text, "kind": type(default), **rules})


def flag_of(name: str, rules: Mapping[str, Any] | None = None) -> str:
    return str((rules or {}).get("flag", "--" + name.replace("_", "-")))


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
