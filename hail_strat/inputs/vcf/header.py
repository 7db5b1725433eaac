"""The header of a VCF or BCF."""

import re
from collections.abc import Iterator

import polars as pl

from plink_adapter.builds import Build, Region, build_of
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.sample_files import samples_named
from plink_adapter.text import shown

BARE_RETURNS = (
    "lines end with a carriage return alone, as on an old Mac, but a VCF's must end with a line feed. "
    r"Convert the uncompressed text with tr -s '\r' '\n'."
)

_BCF_MAGIC, _BCF_TEXT_START = b"BCF\x02", 9
_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_TITLES = re.compile(rb"^(?!##|\r?\n).*\n", re.MULTILINE)
_TITLES_BESIDE_RETURN = re.compile(rb"#CHROM\t(?:(?<=\r#CHROM\t)|[^\r\n]*\r[^\r\n])")
_DECLARATION = re.compile(r"^##(contig|FILTER|INFO|FORMAT)=<(.*)>\s*$", re.MULTILINE)
_PHRED_GP = re.compile(r"^##FORMAT=<ID=GP,.*(?i:phred)", re.MULTILINE)
_CONTIG_LENGTH = re.compile(r"^##contig=<(?:.*, *)?length=(\d{1,12})\b", re.MULTILINE)
_ATTRIBUTE = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|[^,]*)')


@frozen
class Header:
    """A BCF numbers its ``contigs`` and its ``fields`` (of FILTER, INFO and FORMAT)."""

    name: str
    is_bcf: bool
    sample_ids: list[str]
    #: The name for each number, as the text of the sites writes it.
    contigs: dict[str, str]
    fields: dict[str, int]
    n_lines: int
    #: As in VCF before 4.3, and in DRAGEN's files.
    has_phred_gp: bool
    #: As the stated length of X shows it.
    build: Build | None

    @property
    def samples(self) -> pl.DataFrame:
        return samples_named(pl.Series(self.sample_ids))

    @property
    def pseudoautosomal(self) -> tuple[Region, ...]:
        return () if self.build is None else self.build.pseudoautosomal

    def place(self, record: int) -> str:
        """Of a record, counted from 0, as a message names it."""
        if self.is_bcf:
            return f"{self.name}, record {record + 1:,}"
        return f"{self.name}, line {self.n_lines + record + 1}"


def read_header(pieces: Iterator[bytes], name: str) -> tuple[Header, bytes]:
    """The header, and what follows it in the last piece that was taken."""
    content = b""
    for piece in pieces:
        content = (content + piece).removeprefix(b"\xef\xbb\xbf")
        if content.startswith(_BCF_MAGIC):
            end = _BCF_TEXT_START + int.from_bytes(content[5:_BCF_TEXT_START], "little")
            if end <= len(content):
                return _parsed(content[_BCF_TEXT_START:end].rstrip(b"\0"), name, True), content[end:]
        elif content and not content.startswith(b"#"):
            raise InputError(
                f"{name} is not a VCF or BCF: it starts with {shown(content[:20].decode('latin-1'))}, not "
                "with ##fileformat. Check the path."
            )
        elif _TITLES_BESIDE_RETURN.search(content):
            raise InputError(f"{name}: {BARE_RETURNS}")
        elif titles := _TITLES.search(content):
            return _parsed(content[: titles.end()], name, False), content[titles.end() :]
    raise InputError(f"{name} is empty, or ends within its header. Copy it again.")


def _parsed(content: bytes, name: str, is_bcf: bool) -> Header:
    text = content.decode(errors="replace")
    titles = text.rstrip().rpartition("\n")[2].split("\t")
    n_lines = text.count("\n")
    if titles[: len(_COLUMNS)] not in (_COLUMNS, _COLUMNS[:-1]):
        raise InputError(
            f"{name}, line {n_lines}: expected the titles {' '.join(_COLUMNS)} and the samples, with tabs "
            f"between them, but found {shown(' '.join(titles))}. Correct the header."
        )
    if not (ids := titles[len(_COLUMNS) :]):
        raise InputError(f"{name} lists only sites, and no sample. Give the file that has the genotypes.")
    series = pl.Series(ids)
    if len(unfit := (~series.is_first_distinct() | (series == "")).arg_true()):
        raise InputError(
            f"{name}, line {n_lines}: the ID of sample {unfit[0] + 1}, {shown(ids[unfit[0]])}, is empty or "
            "repeated. Rename the samples with bcftools reheader --samples."
        )
    contigs: dict[str, int] = {}
    fields = {"PASS": 0}
    for kind, body in _DECLARATION.findall(text) if is_bcf else ():
        attributes, numbers = dict(_ATTRIBUTE.findall(body)), contigs if kind == "contig" else fields
        stated = attributes.get("IDX", "")
        numbers.setdefault(attributes.get("ID", ""), int(stated) if stated.isdecimal() else len(numbers))
    names = {str(number): contig for contig, number in contigs.items()}
    build = build_of(map(int, _CONTIG_LENGTH.findall(text)))
    return Header(name, is_bcf, ids, names, fields, n_lines, _PHRED_GP.search(text) is not None, build)
