"""Folders in Hail's temporary directory, under names that mean the same to Hail and to Python."""

import atexit
import contextlib
import uuid
from collections.abc import Iterator
from typing import Any

from plink_adapter import storage
from plink_adapter.errors import InputError


@contextlib.contextmanager
def temporary_folder() -> Iterator[str]:
    folder = _new_folder()
    try:
        yield folder
    finally:
        remove_quietly(folder)


def lasting_folder() -> str:
    """As `temporary_folder`, but kept until exit: Hail's Tables read their files at each use."""
    folder = _new_folder()
    atexit.register(remove_quietly, folder)
    return folder


def _new_folder() -> str:
    import hail as hl

    parent = hl.tmp_dir()
    if (context := spark_context()) is not None:
        # On a cluster a bare path is on HDFS.
        path = context._jvm.org.apache.hadoop.fs.Path(parent)
        parent = path.getFileSystem(context._jsc.hadoopConfiguration()).makeQualified(path).toString()
    parent = storage.absolute(parent)
    folder = f"{parent.rstrip('/')}/hail-strat-{uuid.uuid4().hex}"
    with storage.explained("write to Hail's tmp_dir,", parent):
        storage.make_folder(folder)
    return folder


def remove_quietly(folder: str) -> None:
    # A store that has gone away must not hide the error that ended the run.
    with contextlib.suppress(InputError), storage.explained("remove", folder):
        storage.remove_folder(folder)


def for_hail(location: str) -> str:
    """Hail refuses ``hdfs://`` URLs, and takes a place on the cluster's own filesystem by its bare path."""
    if not storage.is_url(location):
        return f"file://{location}"
    if (context := spark_context()) is None:
        return location
    default = context._jvm.org.apache.hadoop.fs.FileSystem.get(context._jsc.hadoopConfiguration())
    root = default.getUri().toString().rstrip("/")
    return location.removeprefix(root) if location.startswith(f"{root}/") else location


def spark_context() -> Any:
    """None on the local and Batch backends."""
    import hail as hl
    from hail.backend.spark_backend import SparkBackend

    return hl.spark_context() if isinstance(hl.current_backend(), SparkBackend) else None
