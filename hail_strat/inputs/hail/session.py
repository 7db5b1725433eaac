"""Hail's session: its Spark, and starting one to read what the command line names."""

import atexit
import contextlib
import tempfile
import warnings
from collections.abc import Iterator
from typing import Any

from hail_strat.data.settings import ResourceSettings
from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.spark import spark_engine
from hail_strat.genotypes.spark_context import cannot_start, is_local, require
from hail_strat.inputs.hail.folders import remove_quietly, spark_context, temporary_folder
from plink_adapter import storage
from plink_adapter.errors import InputError

#: Older Hails have no option for it.
_NO_PROGRESS_BAR = {"spark.ui.showConsoleProgress": "false"}


@contextlib.contextmanager
def chosen_engine(resources: ResourceSettings) -> Iterator[Engine | None]:
    """Hail's own Spark where it is asked for or is a cluster; else None, for this machine's threads."""
    context, is_asked = spark_context(), resources.asks_for_spark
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
    """The MatrixTable at ``path``, or the VariantDataset. A damaged partition shows only once it is used."""
    with _reading(path, "--mt", "mt", spark_master) as hl:
        read = hl.vds.read_vds if path.rstrip("/").endswith(".vds") else hl.read_matrix_table
        yield read(storage.normalize(path))


def stored_table(path: storage.Location, flag: str, spark_master: str | None) -> Any:
    with _reading(path, flag, "ht", spark_master) as hl:
        return hl.read_table(storage.normalize(path))


@contextlib.contextmanager
def _reading(path: storage.Location, flag: str, usual_name: str, spark_master: str | None) -> Iterator[Any]:
    """Hail, whose failures are blamed on ``path``."""
    start_session(flag, spark_master)
    import hail as hl
    from py4j.protocol import Py4JError

    try:
        yield hl
    except (hl.utils.FatalError, Py4JError) as error:
        raise InputError(
            f"Hail cannot read {storage.redact(path)}: {summary_of(error)}. Give {flag} the folder that "
            f"{usual_name}.write() made."
        ) from None


def summary_of(error: Exception) -> str:
    """The line of Hail's error that names the cause, without Java's trace or a full stop."""
    return storage.redact(str(error).rpartition("Error summary: ")[2]).strip().split("\n")[0].rstrip(".")
