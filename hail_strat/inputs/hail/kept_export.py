"""The last export of a kinship's variants, which the test of each chromosome would otherwise make again.

Those variants lie all along the genome, so Hail decodes the whole MatrixTable to find them.
"""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

from hail_strat.inputs.hail.exported_rows import ExportedRows
from hail_strat.inputs.hail.folders import lasting_folder, remove_quietly
from plink_adapter import storage
from plink_adapter.frozen import frozen

Parts = tuple[ExportedRows, ...]


@frozen
class _Kept:
    matrix_table: Callable[[], Any]
    key: Any
    folder: str
    parts: Parts


_last: list[_Kept] = []


def kept_export(mt: Any, key: Any, export: Callable[[str], Parts]) -> Parts:
    """What ``export`` leaves in a new folder, unless the last call was for the same ``mt`` and ``key``."""
    if _last:
        (kept,) = _last
        # Something may have cleaned tmp_dir in the meantime.
        is_there = storage.exists(kept.parts[0].counts_location)
        if kept.matrix_table() is mt and kept.key == key and is_there:
            return kept.parts
        remove_quietly(_last.pop().folder)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(remove_quietly, folder := lasting_folder())
        _last.append(_Kept(weakref.ref(mt), key, folder, export(folder)))
        on_failure.pop_all()
    return _last[0].parts
