"""Gives a function the signature and the help of the options that its command declares."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import Field
from typing import Any, Literal, TypeVar

from hail_strat.support.option_rules import File, Names, help_of

Function = TypeVar("Function", bound=Callable[..., Any])

#: The first section of a docstring after its parameters.
_AFTER_PARAMETERS = re.compile(r"(?=\n\n(?:Returns|Examples)\n)")


def with_keywords(options: Iterable[Field[Any]]) -> Callable[[Function], Function]:
    """Put the ``options`` in place of ``**options``, and add them to the docstring's parameters."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        named = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = {option.name: option for option in options if option.name not in signature.parameters}
        keywords = [_parameter(option) for option in added.values()]
        function.__signature__ = signature.replace(parameters=[*named, *keywords])  # type: ignore[attr-defined]
        head, *rest = _AFTER_PARAMETERS.split(inspect.cleandoc(function.__doc__ or ""))
        entries = (f"{each.name} : {each.annotation}\n{_help(added[each.name])}" for each in keywords)
        function.__doc__ = "\n".join([head, *entries]) + "".join(rest)
        return function

    return decorate


def _type_name(annotation: Any) -> str:
    """As it is written in source."""
    for name, alias in (("File", File), ("Names", Names)):
        if annotation in (alias, alias | None):
            return name if annotation == alias else f"{name} | None"
    text = inspect.formatannotation(annotation)
    if text.startswith(("Optional[", "Union[")):
        return " | ".join(_type_name(each) for each in annotation.__args__)
    return "None" if text == "NoneType" else text


def _parameter(option: Field[Any]) -> inspect.Parameter:
    annotation: Any = option.type
    if "choices" in option.metadata and "range" not in option.metadata:
        annotation = Literal[option.metadata["choices"]]
    # To pass one of these, even at its usual value, would override the preset.
    follows_preset = option.name == "preset" or not option.metadata.keys().isdisjoint({"paper", "turns_on"})
    default = None if follows_preset else option.default
    if default is None:
        annotation |= None
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=_type_name(annotation)
    )


def _help(option: Field[Any]) -> str:
    return textwrap.fill(help_of(option), 100, initial_indent="    ", subsequent_indent="    ")
