"""A table as the page shows it, and as the CSV file that it offers."""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from hail_strat.output.report.blocks import Table
from hail_strat.output.report.style import shortened

#: Enough for a sentence that holds a name.
MAX_CELL = 60
MAX_SHOWN, MAX_SAVED = 200, 5000
#: For the files of all the long tables together.
MAX_SAVED_BYTES = 600_000
#: A spreadsheet runs a cell that starts so, in quotes too. Some take the full-width signs as well.
_FORMULA_SIGNS = "=+-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(rf"\s*[{re.escape(_FORMULA_SIGNS)}]")


class PageTable(NamedTuple):
    """``link`` holds the file itself, and ``extent`` says which rows are missing, if any."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    link: str
    extent: str


def bytes_for_each(tables: Iterable[Table]) -> int:
    return MAX_SAVED_BYTES // max(1, sum(len(table.rows) > MAX_SHOWN for table in tables))


def on_page(table: Table, max_bytes: int = MAX_SAVED_BYTES) -> PageTable:
    lines = _lines([table.header], len(table.header)) + _lines(table.rows, table.n_text)
    lines = lines[: max(2, bisect_right(list(accumulate(map(len, lines))), max_bytes))]
    # Without the byte-order mark, Excel does not read UTF-8.
    link = "data:text/csv;base64," + base64.b64encode(b"".join([b"\xef\xbb\xbf", *lines])).decode()
    shown = [[shortened(cell, MAX_CELL) for cell in row] for row in table.rows[:MAX_SHOWN]]
    n_rows, n_saved, extent = table.n_rows or len(table.rows), len(lines) - 1, ""
    if min(len(shown), n_saved) < n_rows:
        saved = "all" if n_saved == n_rows else f"the first {n_saved:,}"
        extent = f"The first {len(shown):,} of {n_rows:,} rows; the CSV has {saved}."
    return PageTable([shortened(name) for name in table.header], shown, link, extent)


def _lines(rows: Sequence[Sequence[str]], n_text: int) -> list[bytes]:
    columns = list(zip(*rows, strict=True))
    cells = [*map(_quotable, columns[:n_text]), *map(_without_commas, columns[n_text:])]
    line = ",".join('"%s"' if place < n_text else "%s" for place in range(len(cells))) + "\r\n"
    return [(line % row).encode(errors="backslashreplace") for row in zip(*cells, strict=True)]


def _quotable(words: Sequence[str]) -> Sequence[str]:
    """Most columns need no change, which is quick to see."""
    joined = "".join(words)
    if not any(mark in joined for mark in _FORMULA_SIGNS + '"'):
        return words
    return [("'" if _FORMULA.match(word) else "") + word.replace('"', '""') for word in words]


def _without_commas(numbers: Sequence[str]) -> list[str]:
    return [number.replace(",", "") for number in numbers]


def file_name(*parts: str) -> str:
    """Without an extension, and safe on any system."""
    return "_".join(re.sub(r"[\W_]+", "_", part).strip("_")[:80] for part in parts)
