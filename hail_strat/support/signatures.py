"""Gives a function the signature and the help of the options that its command declares."""

import inspect
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import Field
from typing import Any, Literal, TypeVar

from hail_strat.support.option_rules import File, Names, help_of

Function = TypeVar("Function", bound=Callable[..., Any])

_EXAMPLES = "\n\nExamples\n"


def with_keywords(options: Iterable[Field[Any]]) -> Callable[[Function], Function]:
    """Put the ``options`` in place of ``**options``, and describe them before the docstring's examples."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        named = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        added = {option.name: option for option in options if option.name not in signature.parameters}
        keywords = [_parameter(option) for option in added.values()]
        function.__signature__ = signature.replace(parameters=[*named, *keywords])  # type: ignore[attr-defined]
        head, _, examples = inspect.cleandoc(function.__doc__ or "").partition(_EXAMPLES)
        entries = (
            f"{each.name} : {type_name(each.annotation)}\n{_help(added[each.name])}" for each in keywords
        )
        function.__doc__ = "\n".join([head, *entries]) + _EXAMPLES + examples
        return function

    return decorate


def type_name(annotation: Any) -> str:
    """As it is written in source."""
    for name, alias in (("File", File), ("Names", Names)):
        if annotation in (alias, alias | None):
            return name if annotation == alias else f"{name} | None"
    text = inspect.formatannotation(annotation)
    if text.startswith(("Optional[", "Union[")):
        return " | ".join(type_name(each) for each in annotation.__args__)
    return "None" if text == "NoneType" else text


def _parameter(option: Field[Any]) -> inspect.Parameter:
    annotation: Any = option.type
    if "choices" in option.metadata and "range" not in option.metadata:
        annotation = Literal[option.metadata["choices"]]
    # A default that depends on the preset is not a value that could be passed.
    default = None if "paper" in option.metadata or option.name == "preset" else option.default
    if default is None:
        annotation |= None
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _help(option: Field[Any]) -> str:
    return textwrap.indent(help_of(option), "    ")
