"""Writes docs/api.md from the docstrings and the declared options.

Run it after changing either: ``python tools/write_reference.py``. A test checks that the page is current.
"""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import hail_strat
from hail_strat.data.keywords import OPTIONS
from hail_strat.data.settings import COMMANDS
from hail_strat.inputs.formats import DATA_OPTIONS
from hail_strat.output.report.plots import Plots
from hail_strat.simulation import Simulation
from hail_strat.simulation.options import SimulationOptions
from hail_strat.support.option_rules import flag_of, help_of

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
HEAD = """\
<!-- Made by tools/write_reference.py from the docstrings and the declared options. Do not edit. -->
# Reference

[Functions](#functions), [their options](#options), which are the commands' flags too, and
[the result](#result). Bad input raises `hail_strat.InputError`, a `ValueError`."""
ABOUT_OPTIONS = """\
The keyword `min_maf=` is the flag `--min-maf`. A switch is `True` or `False`, and one marked ± also has a
`--no-` flag. A file may be a path or a [URL](storage.md); in Python, a table or list may also be
[in memory](usage.md#in-python). `--mt PATH` names a stored MatrixTable.

"All" stands for {analyses}."""
FUNCTIONS = [getattr(hail_strat, name) for name in (*COMMANDS, "simulate", "demo")]
KINDS = {bool: "switch", str: "text", "file": "file", "words": "names"}


def table(titles, rows):
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def sections(documented):
    """The parts of a NumPy docstring by title; the description has the title ""."""
    description, *parts = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(documented).replace("``", "`"))
    return {"": description} | dict(zip(parts[::2], parts[1::2], strict=True))


def entries(section):
    """(name, type, description) of each parameter or attribute."""
    found = re.findall(r"^(\S.*?) : (.*)((?:\n    .*)*)", section, re.MULTILINE)
    return [(name, kind, one_line(text)) for name, kind, text in found]


def one_line(text):
    return " ".join(text.split())


def describe_function(function):
    parameters = inspect.signature(function).parameters.values()
    positional = "".join(f"{each.name}, " for each in parameters if each.kind != each.KEYWORD_ONLY)
    parts = sections(function)
    call = f"`hail_strat.{function.__name__}({positional}**options)`"
    return f"### {function.__name__}\n\n{call}\n\n{parts['']}\n\n```pycon\n{parts['Examples']}\n```"


def describe_arguments():
    """The parameters that are no declared option."""
    declared = {*OPTIONS, *(option.name for option in (*DATA_OPTIONS, *fields(SimulationOptions)))}
    found = [entry for function in FUNCTIONS for entry in entries(sections(function)["Parameters"])]
    rows = [(f"`{name}`", kind, text) for name, kind, text in dict.fromkeys(found) if name not in declared]
    return table(["Argument", "Type", "Meaning"], rows)


def takers(option):
    commands = option.metadata.get("commands", COMMANDS)
    others = [name for name in COMMANDS if name not in commands]
    if len(others) > 2:
        return ", ".join(commands)
    return f"all but {', '.join(others)}" if others else "all"


def values(option):
    rules = option.metadata
    allowed = [f"`{choice}`" for choice in rules.get("choices", ())]
    if "range" in rules:
        allowed.insert(0, " to ".join(f"{end:,}".removesuffix(".0") for end in rules["range"]))
    return ", ".join(allowed) or KINDS[rules["kind"]] + (" ±" if rules.get("negatable") else "")


def option_cells(option):
    flag = flag_of(option.name, option.metadata)
    name = f"`{option.name}`" + ("" if flag == flag_of(option.name) else f" (`{flag}`)")
    return name, values(option), re.sub(r"--preset paper|--[\w-]+", r"`\g<0>`", help_of(option))


def describe_options():
    groups = {}
    for option in (*DATA_OPTIONS, *OPTIONS.values()):
        groups.setdefault(option.metadata["group"], []).append((*option_cells(option), takers(option)))
    for title, rows in groups.items():
        yield f"### {title.capitalize()}\n\n{table(['Option', 'Takes', 'Meaning', 'For'], rows)}"
    rows = map(option_cells, fields(SimulationOptions))
    yield f"### The simulated study\n\nFor `simulate` alone.\n\n{table(['Option', 'Takes', 'Meaning'], rows)}"


def member_cells(name, member):
    if inspect.isfunction(member):
        _, *parameters = inspect.signature(member).parameters.values()
        bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
        name += str(bare)
    return f"`{name}`", one_line(sections(member)[""])


def describe_class(title, kind):
    parts = sections(kind)
    rows = [
        (f"`{name}`", text or type_name) for name, type_name, text in entries(parts.get("Attributes", ""))
    ]
    rows += [member_cells(name, member) for name, member in vars(kind).items() if not name.startswith("_")]
    return f"## {title}\n\n{parts['']}\n\n{table(['Member', 'Gives'], rows)}"


def page():
    parts = [
        HEAD,
        "## Functions",
        describe_arguments(),
        *map(describe_function, FUNCTIONS),
        "## Options",
        ABOUT_OPTIONS.format(analyses=", ".join(f"`{name}`" for name in COMMANDS)),
        *describe_options(),
        describe_class("Result", hail_strat.Result),
        describe_class("Result.plot", Plots),
        describe_class("Simulation", Simulation),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
