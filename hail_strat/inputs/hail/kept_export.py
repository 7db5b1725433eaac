"""The last export of a kinship's variants, which the test of each chromosome would otherwise make again.

Those variants lie all along the genome, so Hail decodes the whole MatrixTable to find them.
"""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import hail as hl
from py4j.protocol import Py4JError

from hail_strat.inputs.hail.exported_rows import ExportedRows
from hail_strat.inputs.hail.folders import lasting_folder, remove_quietly
from hail_strat.inputs.hail.session import summary_of
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

Parts = tuple[ExportedRows, ...]
#: The attribute of a MatrixTable that a run made, which holds the user's own objects that give its entries.
MADE_FROM = "_hail_strat_made_from"


@frozen
class _Kept:
    made_from: list[Callable[[], Any]]
    key: Any
    folder: str
    parts: Parts

    def serves(self, made_from: list[Any], key: Any) -> bool:
        is_same = [id(each()) for each in self.made_from] == [*map(id, made_from)] and self.key == key
        # Something may have cleaned tmp_dir in the meantime.
        return is_same and storage.exists(self.parts[0].counts_location)


_last: list[_Kept] = []


@contextlib.contextmanager
def kept_export(mt: Any, key: Any, export: Callable[[str], Parts]) -> Iterator[Parts]:
    """What ``export`` leaves in a new folder, unless the last call was for the same ``mt`` and ``key``.

    It is not kept beyond a failure, of which it may be the cause.
    """
    made_from = vars(mt).get(MADE_FROM, [mt])
    if _last and not _last[0].serves(made_from, key):
        remove_quietly(_last.pop().folder)
    folder = _last[0].folder if _last else lasting_folder()
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(remove_quietly, folder)
        if not _last:
            _last.append(_Kept([*map(weakref.ref, made_from)], key, folder, _explained(export, folder)))
        on_failure.callback(_last.clear)
        yield _last[0].parts
        on_failure.pop_all()


def _explained(export: Callable[[str], Parts], folder: str) -> Parts:
    """The files of an earlier fit's MatrixTable may be gone, and the run may have the variants elsewhere."""
    try:
        return export(folder)
    except (hl.utils.FatalError, Py4JError) as error:
        raise InputError(f"Hail cannot read the kinship's variants: {summary_of(error)}.") from error
