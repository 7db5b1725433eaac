"""The formats of genotype files: their flags, their extensions, and what opens them."""

import os
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from hail_strat.support.option_rules import File, flag_of, option
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen


class Format(NamedTuple):
    #: A function from locations and a `Request` to a `Fileset`. It is imported when the format is read.
    opener: str
    #: The endings by which a path shows this format.
    extensions: tuple[str, ...] = ()
    #: Whether it can only be read from start to end, and so is packed into temporary files on this machine.
    is_sequential: bool = False


#: By flag. "plink" is a prefix of either kind, which the files that exist decide.
FORMATS = {
    "plink": Format("plink_adapter.plink_filesets:open_plink"),
    "bfile": Format("plink_adapter.plink_filesets:open_bfiles"),
    "pfile": Format("plink_adapter.plink_filesets:open_pfiles"),
    "vcf": Format(
        "hail_strat.inputs.vcf.opening:open_vcf", (".vcf", ".vcf.gz", ".vcf.bgz", ".vcf.zst", ".bcf"), True
    ),
    "bgen": Format("hail_strat.inputs.bgen.opening:open_bgen", (".bgen",)),
    "efile": Format("plink_adapter.eigensoft:open_eigensoft", (".geno", ".tgeno", ".snp", ".ind")),
}


def _files(text: str, metavar: str = "F") -> Any:
    return option(None, text, group="input", kind="file", metavar=metavar)


@frozen
class DataOptions:
    """Several files of one format are one cohort, split by chromosome."""

    bfile: File | None = _files("PLINK 1 fileset; several are one cohort split by chromosome", metavar="P")
    pfile: File | None = _files("PLINK 2 fileset, or several", metavar="P")
    vcf: File | None = _files("VCF, plain or compressed, or BCF; or several")
    bgen: File | None = _files("BGEN file, or several")
    efile: File | None = _files("EIGENSOFT's P.geno, P.snp and P.ind; or several", metavar="P")
    sample: File | None = _files("the .sample file of a BGEN file")
    ref_first: bool = option(
        False, "a BGEN file's first allele is REF, as in UK Biobank: A1 is then its second", group="input"
    )
    keep_filtered: bool = option(False, "also use the records of a VCF that failed a FILTER", group="input")


DATA_OPTIONS = fields(DataOptions)
#: The options that say how to read one format: that format, and what they do.
_READING = {
    "sample": ("bgen", "names the samples of a BGEN file"),
    "ref_first": ("bgen", "orders the alleles of a BGEN file"),
    "keep_filtered": ("vcf", "is about the FILTER column of a VCF"),
    "call_field": ("vcf", "names a FORMAT field of a VCF, or an entry field of a MatrixTable"),
    "dosage_field": ("vcf", "names a FORMAT field of a VCF, or an entry field of a MatrixTable"),
}


@frozen
class GenotypeFiles:
    """The files of one cohort, in a ``format`` of `FORMATS`."""

    format: str
    locations: list[str]
    sample: str | None = None
    ref_first: bool = False
    keep_filtered: bool = False
    call_field: str | None = None
    dosage_field: str | None = None

    def __post_init__(self) -> None:
        for name, (format, meaning) in _READING.items():
            if getattr(self, name) and self.format != format:
                raise InputError(f"{flag_of(name)} {meaning}. Leave it out, or give --{format}.")

    @property
    def reading(self) -> dict[str, Any]:
        """All but the locations, as the keywords of `of`, for a process in any folder."""
        return {name: getattr(self, name) for name in ("format", *_READING)} | {
            "sample": self.sample and storage.absolute(self.sample)
        }

    @classmethod
    def of(cls, data: Any, format: str | None = None, sample: Any = None, **reading: Any) -> "GenotypeFiles":
        """``data`` is one or several paths. Without a ``format``, their extensions say it."""
        given = list(data) if isinstance(data, list | tuple) else [data]
        for each in (*given, *([] if sample is None else [sample])):
            if not isinstance(each, str | os.PathLike):
                raise InputError(
                    f"The data is a {type(each).__name__}. Give a MatrixTable, an array of dosages, a PLINK "
                    "prefix, the path of a VCF, BCF, BGEN or .geno file, or a list of prefixes or paths."
                )
        if not given:
            raise InputError("The list of genotype files is empty. Name at least one.")
        locations = [os.fspath(each) for each in given]
        return cls(format or _common_format(locations), locations, sample and os.fspath(sample), **reading)


def named_data(data: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The data, whether it came as the first argument or as one of `DataOptions`; and the other keywords."""
    others = dict(keywords)
    given = {option.name: others.pop(option.name, None) for option in DATA_OPTIONS}
    reading = {name: value for name in _READING if (value := given.pop(name, None))}
    named = {name: value for name, value in {"data": data, **given}.items() if value is not None}
    if len(named) != 1:
        fault = f"{' and '.join(named)} both name genotypes" if named else "No genotypes were given"
        raise InputError(f"{fault}. Give the first argument, or one of {'=, '.join(given)}=.")
    ((name, value),) = named.items()
    if name == "data" and not reading:
        return data, others
    return GenotypeFiles.of(value, None if name == "data" else name, **reading), others


def _common_format(locations: Sequence[str]) -> str:
    by_format = {_format_of(location): location for location in locations}
    if len(by_format) > 1:
        first, second, *_ = map(storage.redact, by_format.values())
        raise InputError(f"{first} and {second} differ in format. Give one cohort's files in one format.")
    return next(iter(by_format))


def _format_of(location: str) -> str:
    path, query = storage.split_query(storage.normalize(location))
    name = next((name for name, each in FORMATS.items() if path.lower().endswith(each.extensions)), "plink")
    if name == "plink" or storage.exists(path + query):
        return name
    # A PLINK prefix may end like the file that it was converted from.
    return "plink" if any(storage.exists(path + ending + query) for ending in (".bed", ".pgen")) else name
