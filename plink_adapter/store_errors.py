"""What a failure of a disk or a store means: whether trying again could help, and what the user can do."""

from __future__ import annotations

from typing import NamedTuple

_DENIED = "permission denied. Check your credentials and access rights."
#: S3 does not say when that is why it denies access.
_S3_PAYS = " If it is a requester-pays bucket, set FSSPEC_S3_REQUESTER_PAYS=1."
#: What a store's client needs before it can start.
_SETUP = {
    "hdfs": "For HDFS, install pyarrow, and set HADOOP_HOME and CLASSPATH=$(hadoop classpath --glob).",
    "dbfs": "On Databricks write /dbfs/ for dbfs:/, or set FSSPEC_DBFS_INSTANCE and FSSPEC_DBFS_TOKEN.",
}


class Failure(NamedTuple):
    #: The cause and the remedy. It may quote URLs, with their credentials.
    text: str
    is_transient: bool = False


MISSING = Failure("it does not exist. Check the path.")


def of_disk(error: Exception) -> Failure:
    if isinstance(error, FileNotFoundError):
        return MISSING
    if isinstance(error, PermissionError):
        return Failure("permission denied. Check your access rights.")
    is_bad_path = isinstance(error, IsADirectoryError | NotADirectoryError | FileExistsError)
    return Failure(
        f"{getattr(error, 'strerror', None) or error}. Check the path and the disk.", not is_bad_path
    )


def of_store(error: BaseException, scheme: str, *, may_quote: bool) -> Failure:
    """``may_quote`` allows the client's own message."""
    # fsspec reports every failure of a web server as a missing file.
    if scheme in ("http", "https") and isinstance(error, FileNotFoundError):
        error = error.__cause__ or error
    # aiohttp's name for it, and gcsfs's.
    status = getattr(error, "status", None) or getattr(error, "code", None)
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return MISSING
    if "requester pays" in str(error).lower():
        return Failure("the bucket is requester-pays. Set FSSPEC_GS_REQUESTER_PAYS to the project to bill.")
    # gcsfs and Arrow have no class for it.
    is_denied = isinstance(error, OSError) and str(error).startswith(("Forbidden", "Permission denied"))
    if is_denied or isinstance(error, PermissionError) or status in (401, 403):
        return Failure(_DENIED + (_S3_PAYS if scheme in ("s3", "s3a") else ""))
    if isinstance(error, ImportError):
        remedy = _SETUP.get(scheme, "For s3://, gs:// and https://, run: pip install 'hail-strat[cloud]'")
        return Failure(f"{error}. {remedy}")
    detail = f": {error}" if may_quote else f" {status}" if status else ""
    remedy = f"Check the address and that the server is reachable, and run again. {_SETUP.get(scheme, '')}"
    return Failure(f"{type(error).__name__}{detail}. {remedy.strip()}", is_transient=True)
