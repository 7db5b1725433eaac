"""The flags of each command, generated from the declared options."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import Field, fields
from functools import partial
from typing import Any, NoReturn

from hail_strat.cli.hints import check_flags
from hail_strat.data.keywords import DEMO_OPTIONS, OPTIONS, options_of
from hail_strat.inputs.formats import DATA_OPTIONS, FORMATS
from hail_strat.support.option_rules import did_you_mean, flag_of, help_of
from hail_strat.support.version import __version__
from plink_adapter.errors import InputError

COMMANDS = {
    "demo": "simulate a stratified study and correct it, in seconds",
    "pca": "axes of ancestry, outliers, Tracy-Widom statistics, covariates and a model",
    "eigenstrat": "pca, then the association test",
    "project": "place new samples on saved axes or a saved panel",
    "laplacian": "Laplacian eigenfunctions",
    "aims": "a panel of ancestry-informative markers",
    "simulate": "the papers' designs as PLINK filesets, with their truth",
}
_EXAMPLES = {
    "demo": "--out demo",
    "pca": "--bfile data --labels populations.tsv --out study",
    "eigenstrat": "--bfile data --pheno height.tsv --covar age_sex.tsv --out study",
    "project": "--bfile new --model study.model --out placed",
    "laplacian": "--bfile data --out graph",
    "aims": "--bfile data --size 100 --out panel",
    "simulate": "--design admixed --samples 1000 --variants 20000 --out data",
}
_DATA_USAGE = "(--bfile P... | --pfile P... | --vcf F... | --bgen F... | --efile P... | --mt PATH) "

_Formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=32)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.removeprefix('argument ')}. See {self.prog} --help.")


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command, and the options that were given."""
    first = arguments[0] if arguments else ""
    if first not in (*COMMANDS, "-h", "--help", "--version"):
        fault = (
            f"There is no command {first!r}.{did_you_mean(first, COMMANDS)} Choose from"
            if first[:1].strip("-")
            else "Start with a command:"
        )
        raise InputError(f"{fault} {', '.join(COMMANDS)}. See hail-strat --help.")
    top = _Parser(
        prog="hail-strat",
        description="Corrects population stratification in association studies.",
        epilog="Try: hail-strat demo --out demo\nEach command has a --help of its own.",
        formatter_class=_Formatter,
    )
    top.add_argument("--version", action="version", version=f"hail-strat {__version__}")
    commands = top.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, text in COMMANDS.items():
        data = "" if name in ("demo", "simulate") else _DATA_USAGE
        parser = commands.add_parser(
            name,
            help=text,
            usage=f"%(prog)s {data}--out P [options]",
            description=f"{text}\n\nexample: hail-strat {name} {_EXAMPLES[name]}",
            formatter_class=_Formatter,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
        )
        if name == first:
            check_flags(arguments[1:], _add_flags(parser, name), name)
            return name, vars(parser.parse_args(arguments[1:]))
    top.parse_args(arguments)
    raise AssertionError("--help and --version exit")


def _add_flags(parser: argparse.ArgumentParser, command: str) -> list[str]:
    groups: dict[str, Any] = {}
    actions = [
        parser.add_argument(
            "--out", required=True, metavar="P", help="prefix of the files to write: a path or URL"
        )
    ]
    declared: Iterable[Field[Any]]
    if command == "simulate":
        from hail_strat.simulation.options import SimulationOptions

        declared = [*fields(SimulationOptions), OPTIONS["overwrite"]]
    elif command == "demo":
        declared = DEMO_OPTIONS
    else:
        declared = [
            option for option in (*DATA_OPTIONS, *options_of(command)) if option.name not in ("out", *FORMATS)
        ]
        groups["input"] = parser.add_argument_group("input")
        data = groups["input"].add_mutually_exclusive_group(required=True)
        for option in (option for option in DATA_OPTIONS if option.name in FORMATS):
            shown = {key: option.metadata[key] for key in ("help", "metavar")}
            actions.append(data.add_argument(flag_of(option.name), nargs="+", action="extend", **shown))
        actions.append(data.add_argument("--mt", metavar="PATH", help="a stored Hail MatrixTable"))
    for option in declared:
        title = option.metadata.get("group", "the study")
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        text = help_of(option)
        style = _style(option.metadata.get("kind", type(option.default)), option.metadata)
        style |= {"metavar": option.metadata["metavar"]} if "metavar" in option.metadata else {}
        flag = flag_of(option.name, option.metadata)
        actions.append(
            groups[title].add_argument(flag, dest=option.name, help=text.replace("%", "%%"), **style)
        )
    return ["--help", *(flag for action in actions for flag in action.option_strings)]


def _style(kind: Any, rules: Mapping[str, Any]) -> dict[str, Any]:
    choices = rules.get("choices", ())
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction if rules.get("negatable") else "store_true"}
    if kind in (int, float):

        def number(text: str) -> Any:
            try:
                return text.lower() if text.lower() in choices else kind(text)
            except ValueError:
                unit = f" of {rules['metavar']}" if "metavar" in rules else ""
                wanted = " or ".join([("a whole number" if kind is int else "a number") + unit, *choices])
                raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}") from None

        return {"type": number, "metavar": "|".join(["N" if kind is int else "X", *choices])}
    if choices:
        return {"type": str.lower, "metavar": "|".join(choices)}
    return (
        {"nargs": "+", "metavar": "NAME"}
        if kind == "words"
        else {"metavar": "FILE" if kind == "file" else "TEXT"}
    )
