"""Local paths and URLs behind one set of calls. fsspec is imported for URLs alone."""

from __future__ import annotations

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import IO, Any, NamedTuple

from plink_adapter import store_errors
from plink_adapter.errors import InputError, TransientError

Location = str | os.PathLike[str]

_WEB = ("http://", "https://")
_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")
# A password may hold "/" and "@", so everything up to the last "@" goes.
_PASSWORD = re.compile(r"(?<=://)[^\s/:]*:\S*@|(?<=http://)[^\s/]*@|(?<=https://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S*")
# On Windows the slash before a drive letter is no part of the path.
_FILE_SCHEME = re.compile(
    r"^file:(//(localhost(?=/))?|(?=/))" + (r"(/(?=[A-Za-z]:))?" if os.name == "nt" else "")
)
# Hadoop leaves out an empty host with its slashes; pathlib makes one slash of two.
_NO_HOST = re.compile(r"^(hdfs|viewfs|dbfs):/(?!/)")
_LOST_SLASH = re.compile(r"^(s3a?|gc?s|abfss?|https?):/(?!/)")
#: What fsspec's stores call the version of a file, the most telling first.
_STAMPS = ("generation", "ETag", "etag", "mtime", "LastModified", "last_modified", "Last-Modified", "created")


class State(NamedTuple):
    """A file's length, and a stamp that changes when it is written: its time, or the store's version tag."""

    size: int
    stamp: str | None


def is_url(location: Location) -> bool:
    """Whether a location starts with a scheme, such as ``s3://``."""
    return _URL.match(os.fspath(location)) is not None


def redact(location: Location) -> str:
    """A location, or any text that holds URLs, without ``user:password@`` and query strings."""
    return _QUERY.sub(r"\1", _PASSWORD.sub("", os.fspath(location)))


def normalize(location: Location) -> str:
    """A location as a string: ``file:`` URLs as the local paths that they are, and others with ``://``."""
    text = _FILE_SCHEME.sub("", os.fspath(location))
    text = _LOST_SLASH.sub(r"\1://", _NO_HOST.sub(r"\1:///", text))
    return text if is_url(text) else os.path.expanduser(text)


def absolute(location: Location) -> str:
    """A location that means the same in a process with another working folder."""
    text = normalize(location)
    return text if is_url(text) else os.path.join(os.getcwd(), text)


def split_query(location: str) -> tuple[str, str]:
    """A web address and its query string, which must stay last when a suffix is added."""
    if not location.startswith(_WEB):
        return location, ""
    address, mark, query = location.partition("?")
    return address, mark + query


@contextmanager
def explained(action: str, location: str) -> Iterator[None]:
    """Turn a failure to ``action`` (read, write) a location into an `InputError` or a `TransientError`."""
    # Each storage client has exception classes of its own, with no common base.
    failures = Exception if is_url(location) else OSError
    try:
        yield
    except (InputError, MemoryError):
        raise
    except failures as error:
        failure = _failure(error, location)
        kind = TransientError if failure.is_transient else InputError
        # Not chained: the client's own message and traceback may quote credentials.
        raise kind(f"Cannot {action} {redact(location)}: {redact(failure.text)}") from None


def explained_temporary() -> AbstractContextManager[None]:
    """`explained`, for a file in the system's temporary folder."""
    return explained("keep temporary data (TMPDIR moves it) in", tempfile.gettempdir())


def _failure(error: Exception, location: str) -> store_errors.Failure:
    if not is_url(location):
        return store_errors.of_disk(error)
    scheme = location.partition("://")[0].rpartition("::")[2]
    return store_errors.of_store(error, scheme, may_quote=redact(location) == location)


def _remote(location: str) -> tuple[Any, str]:
    import fsspec

    filesystem, path = fsspec.core.url_to_fs(location)
    # A listing remembered from earlier in this process would hide what others wrote since.
    filesystem.invalidate_cache()
    return filesystem, path


@contextmanager
def open_binary(location: Location) -> Iterator[IO[bytes]]:
    """Open a file for reading. Failures inside the block become `InputError` too."""
    location = normalize(location)
    with explained("read", location):
        if is_url(location):
            filesystem, path = _remote(location)
            with filesystem.open(path, "rb") as file:
                # Arrow's own file, since the wrapper of older fsspecs lacks `readinto`.
                yield getattr(file, "stream", file)
        else:
            with open(location, "rb") as file:
                yield file


def read_bytes(location: Location) -> bytes:
    """The whole of a file."""
    with open_binary(location) as file:
        return file.read()


def read_ranges(location: str, starts: Sequence[int], ends: Sequence[int]) -> list[bytes]:
    """Half-open byte ranges of a file, fetched concurrently where the store allows it."""
    with explained("read", location):
        filesystem, path = _remote(location) if is_url(location) else (None, location)
        if filesystem is not None and filesystem.async_impl:
            pieces = filesystem.cat_ranges([path] * len(starts), list(starts), list(ends))
        else:
            # Not `cat_ranges`, which for HDFS opens a stream that cannot seek, or ignores the range.
            pieces = []
            with open_binary(location) as file:
                for start, end in zip(starts, ends, strict=True):
                    file.seek(start)
                    pieces.append(file.read(end - start))
        for piece, start, end in zip(pieces, starts, ends, strict=True):
            if isinstance(piece, Exception):
                raise piece
            if len(piece) != end - start:
                raise InputError(
                    f"{redact(location)} gave {len(piece):,} bytes for the {end - start:,} at offset "
                    f"{start:,}: it is truncated or has changed, or its server does not serve byte ranges."
                )
    return pieces


def state(location: str) -> State | None:
    """None when there is no such file."""
    with explained("read", location):
        try:
            if not is_url(location):
                found = os.stat(location)
                return None if stat.S_ISDIR(found.st_mode) else State(found.st_size, str(found.st_mtime_ns))
            filesystem, path = _remote(location)
            info = filesystem.info(path)
            stamp = next((str(info[key]) for key in _STAMPS if info.get(key)), None)
            return State(int(info["size"]), stamp) if info["type"] == "file" else None
        except (FileNotFoundError, NotADirectoryError) as error:
            if location.startswith(_WEB) and _failure(error, location) != store_errors.MISSING:
                raise
            return None


def size(location: str) -> int | None:
    """The length of a file in bytes, or None when there is no such file."""
    found = state(location)
    return None if found is None else found.size


def is_link(location: str) -> bool:
    return not is_url(location) and os.path.islink(location)


def exists(location: str) -> bool:
    """Whether a file has this name, or a symbolic link, even one that leads nowhere."""
    return is_link(location) or state(location) is not None


def is_same(first: str, second: str) -> bool:
    """Whether two locations are one existing file, through symbolic and hard links too."""
    if is_url(first) and is_url(second):
        # Without the scheme, since one store has several: s3 and s3a, gs and gcs.
        return redact(first).split("://")[-1].strip("/") == redact(second).split("://")[-1].strip("/")
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


# The calls below raise what the system raises: `Outputs` explains it by the name that the user gave.


def make_folder(location: str) -> None:
    """Create a folder and its parents. Object stores have none, and a bucket is never created."""
    if not is_url(location):
        os.makedirs(location, exist_ok=True)
        return
    filesystem, path = _remote(location)
    if not filesystem.async_impl:
        filesystem.makedirs(path, exist_ok=True)


def write_bytes(location: str, content: bytes) -> None:
    """Create or replace a small file."""
    if is_url(location):
        filesystem, path = _remote(location)
        filesystem.pipe_file(path, content)
        return
    with open(location, "wb") as file:
        file.write(content)


def open_to_write(location: str) -> IO[bytes]:
    """Not by ``fsspec.open``, which tries to create a bucket that it cannot see."""
    if not is_url(location):
        return open(location, "wb")
    filesystem, path = _remote(location)
    file: IO[bytes] = filesystem.open(path, "wb")
    return file


def upload(file: IO[bytes], location: str) -> None:
    """Copy an open file to a URL."""
    with open_to_write(location) as target:
        shutil.copyfileobj(file, target, 1 << 23)


def move(source: str, target: str) -> None:
    """Rename a file within one store; it appears whole or not at all."""
    if not is_url(source):
        os.replace(source, target)
        return
    filesystem, path = _remote(source)
    # Not `mv`, which reads brackets and stars in a name as a pattern.
    filesystem.cp_file(path, _remote(target)[1])
    filesystem.rm_file(path)


def remove(location: str) -> None:
    """Delete a file, if it exists."""
    with suppress(FileNotFoundError):
        if is_url(location):
            filesystem, path = _remote(location)
            filesystem.rm_file(path)
        else:
            os.remove(location)


def remove_folder(location: str) -> None:
    """Delete a folder with all that it holds, if it exists."""
    with suppress(FileNotFoundError):
        if not is_url(location):
            shutil.rmtree(location)
            return
        filesystem, path = _remote(location)
        for name in filesystem.find(path):
            filesystem.rm_file(name)
        if not filesystem.async_impl:
            filesystem.rm(path, recursive=True)
