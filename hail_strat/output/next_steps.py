"""The command that a run leaves its user to give next."""

import contextlib
import shlex
from dataclasses import fields, replace
from typing import Any

from hail_strat.data.analysis import Analysis
from hail_strat.data.keywords import OPTIONS, described, settings_of, values_of
from hail_strat.data.settings import ColumnSettings, FilterSettings, QualitySettings, Settings
from hail_strat.data.source import Source
from hail_strat.support import progress
from hail_strat.support.option_rules import flag_of, words
from plink_adapter import storage
from plink_adapter.errors import InputError

#: The options that say what is studied, and so must be the same in the test.
_REPEATED = {
    *(option.name for group in (FilterSettings, QualitySettings, ColumnSettings) for option in fields(group)),
    "keep_related",
    "preset",
}


def next_commands(analysis: Analysis) -> list[str]:
    """Quoted for a shell, and without credentials. Words in capitals stand for what the user must supply."""
    prefix = storage.normalize(analysis.settings.output.prefix)
    if analysis.command == "aims":
        command = ["project", "--bfile", "NEW", "--model", f"{prefix}.model", "--out", "placed"]
    else:
        command = _test_with_axes(analysis, prefix)
    named = [*command, *(path for files in analysis.cohort.source.files for path in files.values())]
    needs_credentials = any(storage.redact(word) != word for word in named)
    return [shlex.join(["hail-strat", *command])] if command and not needs_credentials else []


def panel_command(analysis: Analysis, size: int) -> str:
    """This run again, at another ``size``. Words in capitals stand for what was in no file."""
    given = described(analysis.settings)
    usual = described(settings_of("aims", {"preset": given["preset"], "size": size}))
    given |= {"size": size, "out": f"{given['out'] or 'panel'}_{size}", "overwrite": False}
    usual |= {"size": None, "preset": "default"}
    command = ["hail-strat", "aims", *(_data_flags(analysis.cohort.source) or ["--bfile", "GENOTYPES"])]
    for name, value in given.items():
        if value != usual[name]:
            command += _flag_words(name, name.upper() if _was_in_memory(name, value) else value)
    return shlex.join(map(storage.redact, command))


def _test_with_axes(analysis: Analysis, prefix: str) -> list[str]:
    """Empty if the test is done, would be refused, or needs data that is in no file."""
    if analysis.associations is not None or not analysis.fit.k:
        return []
    data, options = _data_flags(analysis.cohort.source), _repeated_flags(analysis.settings)
    if data is None or options is None:
        return []
    if not _can_be_tested(analysis):
        # Samples that are only placed seldom have a phenotype to come.
        if analysis.settings.columns.pheno is not None or analysis.command == "project":
            return []
        options += ["--pheno", "PHENOTYPES"]
    return ["eigenstrat", *data, *options, "--eigenvec", f"{prefix}.eigenvec", "--out", f"{prefix}.gwas"]


def _data_flags(source: Source) -> list[str] | None:
    """None for data in memory, and for a mixture of .bed and .pgen, which no flag names."""
    if not source.files:
        return None
    reading = dict(source.reading)
    if (flag := reading.pop("format")) == "plink":
        flags = {"bfile" if "bed" in files else "pfile" for files in source.files}
        if len(flags) > 1:
            return None
        flag = flags.pop()
    command = [flag_of(flag), *source.names]
    for name, value in reading.items():
        if value:
            command += [flag_of(name)] if value is True else [flag_of(name), value]
    return command


def _repeated_flags(settings: Settings) -> list[str] | None:
    """None if a table or a list was given in memory."""
    flags = []
    for option, value in values_of(settings):
        if option.name not in _REPEATED or value == option.default:
            continue
        if _was_in_memory(option.name, value):
            return None
        flags += _flag_words(option.name, value)
    return flags


def _was_in_memory(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith("<") and value.endswith(">")
    return bool(OPTIONS[name].metadata["kind"] == "file")


def _flag_words(name: str, value: Any) -> list[str]:
    rules = OPTIONS[name].metadata
    flag = flag_of(name, rules)
    if rules["kind"] is bool:
        return [flag if value else flag.replace("--", "--no-")]
    return [flag, *((words(value) or []) if rules["kind"] == "words" else [str(value)])]


def _can_be_tested(analysis: Analysis) -> bool:
    """Whether the test would take one of the phenotypes."""
    cohort = analysis.cohort
    if not cohort.phenotypes:
        return False
    from hail_strat.pipeline.design import check_design

    for phenotype in cohort.phenotypes:
        # What the check has to say belongs to that run, and not to this one.
        with contextlib.suppress(InputError), progress.journal():
            check_design(
                replace(cohort, phenotypes=[phenotype]), analysis.settings.association, analysis.fit.k
            )
            return True
    return False
