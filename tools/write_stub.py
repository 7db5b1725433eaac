"""Writes hail_strat/__init__.pyi, from which IDEs and type checkers learn each function's keywords.

Run it after changing an option: ``python tools/write_stub.py``. A test checks that the stub is current.
"""

import inspect
import textwrap
from pathlib import Path

import hail_strat

STUB = Path(hail_strat.__file__).with_suffix(".pyi")
HEAD = """\
# Made by tools/write_stub.py from the declared options. Do not edit.
import os
from typing import Any, Literal

from hail_strat.result import Result as Result
from hail_strat.simulation import Simulation
from hail_strat.support.option_rules import File, Names
from hail_strat.support.version import __version__ as __version__
from plink_adapter.errors import InputError as InputError
"""


def declaration(function):
    signature, lines = inspect.signature(function), [f"def {function.__name__}("]
    for parameter in signature.parameters.values():
        if parameter.kind == parameter.KEYWORD_ONLY and "    *," not in lines:
            lines.append("    *,")
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        lines.append(f"    {parameter.name}: {parameter.annotation}{default},".replace("'", '"'))
    sections = function.__doc__.split("\n\n")
    # The first sentence and the example; help() describes each keyword.
    docstring = textwrap.indent(f'"""{sections[0]}\n\n{sections[-1]}\n"""', "    ")
    return "\n".join([*lines, f") -> {signature.return_annotation}:", docstring, ""])


def stub():
    public = (getattr(hail_strat, name) for name in hail_strat.__all__)
    return "\n".join([HEAD, *map(declaration, filter(inspect.isfunction, public))])


if __name__ == "__main__":
    STUB.write_text(stub())
