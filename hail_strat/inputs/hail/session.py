"""Hail's session: its temporary directory, its Spark, and starting one for the command line."""

import atexit
import contextlib
import tempfile
import uuid
import warnings
from collections.abc import Iterator
from typing import Any

from hail_strat.data.settings import ResourceSettings
from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.spark import spark_engine
from hail_strat.genotypes.spark_context import cannot_start, is_local, require
from plink_adapter import storage
from plink_adapter.errors import InputError

#: Older Hails have no option for it.
_NO_PROGRESS_BAR = {"spark.ui.showConsoleProgress": "false"}


@contextlib.contextmanager
def temporary_folder() -> Iterator[str]:
    """A folder in Hail's ``tmp_dir``, under a name that means the same to Hail and to Python."""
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
    if (context := _spark_context()) is not None:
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
    if (context := _spark_context()) is None:
        return location
    default = context._jvm.org.apache.hadoop.fs.FileSystem.get(context._jsc.hadoopConfiguration())
    root = default.getUri().toString().rstrip("/")
    return location.removeprefix(root) if location.startswith(f"{root}/") else location


def _spark_context() -> Any:
    """None on the local and Batch backends."""
    import hail as hl
    from hail.backend.spark_backend import SparkBackend

    return hl.spark_context() if isinstance(hl.current_backend(), SparkBackend) else None


@contextlib.contextmanager
def chosen_engine(resources: ResourceSettings) -> Iterator[Engine | None]:
    """Hail's own Spark where it is asked for or is a cluster; else None, for this machine's threads."""
    context, is_asked = _spark_context(), resources.asks_for_spark
    if context is None and is_asked:
        raise InputError(
            "The Spark engine needs Hail's Spark backend, and this session has another. Start it with "
            "hl.init(backend='spark'), or leave engine= and spark= out."
        )
    if resources.engine == "threads" or context is None or (is_local(context.master) and not is_asked):
        yield None
        return
    with contextlib.ExitStack() as on_failure:
        shared = None if is_local(context.master) else on_failure.enter_context(temporary_folder())
        with spark_engine(resources.spark, shared) as engine:
            yield engine
        if shared is not None:
            atexit.register(on_failure.pop_all().close)


def start_session(flag: str, spark_master: str | None) -> None:
    """A quiet one, for ``flag``, unless one is running."""
    require("hail", flag)
    import hail as hl
    from hail.utils.java import Env
    from py4j.protocol import Py4JError

    # It is left to end with the process: hl.stop() waits ten seconds.
    if Env._hc is None:
        # Hail would leave its log in the working folder.
        log_folder = tempfile.mkdtemp(prefix="hail-strat-")
        atexit.register(remove_quietly, log_folder)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                hl.init(
                    master=spark_master, log=f"{log_folder}/hail.log", quiet=True, spark_conf=_NO_PROGRESS_BAR
                )
        except (hl.utils.FatalError, Py4JError, RuntimeError) as error:
            raise cannot_start(spark_master, error) from None


@contextlib.contextmanager
def stored_matrix_table(path: str, spark_master: str | None) -> Iterator[Any]:
    """The MatrixTable at ``path``, or the VariantDataset."""
    start_session("--mt", spark_master)
    import hail as hl
    from py4j.protocol import Py4JError

    read = hl.vds.read_vds if path.rstrip("/").endswith(".vds") else hl.read_matrix_table
    try:
        yield read(storage.normalize(path))
    except (hl.utils.FatalError, Py4JError) as error:
        raise InputError(
            f"Hail cannot read {storage.redact(path)}: {_summary_of(error)}. Give --mt the folder that "
            "mt.write() made."
        ) from None


def stored_table(path: storage.Location, flag: str, spark_master: str | None) -> Any:
    start_session(flag, spark_master)
    import hail as hl
    from py4j.protocol import Py4JError

    try:
        return hl.read_table(storage.normalize(path))
    except (hl.utils.FatalError, Py4JError) as error:
        raise InputError(
            f"Hail cannot read {storage.redact(path)}: {_summary_of(error)}. Give {flag} the folder that "
            "ht.write() made."
        ) from None


def _summary_of(error: Exception) -> str:
    """The line of a Hail error that gives its cause."""
    return storage.redact(str(error).rpartition("Error summary: ")[2]).strip().split("\n")[0].rstrip(".")
