"""The files of one run, which appear together and whole, or not at all, and cost no one else a file."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.fingerprints import Fingerprint, FingerprintingWriter
from plink_adapter.ownership import LOG, Claim
from plink_adapter.prefix import Prefix
from plink_adapter.records import encode_record
from plink_adapter.staging import Fingerprints, Staging

SUMMARY = ".summary.json"

_unfinished: set[Outputs] = set()


class Outputs:
    """Stages files in a hidden folder beside the prefix, and publishes them on a clean exit.

    What they may replace is decided by `plink_adapter.ownership`: on entering, so that a refusal comes
    before the work, and again on publishing.

    Parameters
    ----------
    prefix : path or URL
    command : str
        A run discards the earlier results of the same command, even those that it does not write again.
    writes : sequence of str
        Every suffix that the run may write, apart from the record's and those left to `expect`.
    inputs : sequence of paths or URLs
        Files that are never replaced or removed.
    overwrite : bool
        Replace files that are not this command's own earlier output.
    record : str
        The suffix of the JSON file that marks a finished run and fingerprints its files.
    other_record : str, optional
        That of runs that may share the prefix. One whose files this run all rewrites makes way for it.
    """

    def __init__(
        self,
        prefix: storage.Location,
        *,
        command: str,
        writes: Sequence[str],
        inputs: Sequence[storage.Location] = (),
        overwrite: bool = False,
        record: str = SUMMARY,
        other_record: str | None = None,
    ) -> None:
        self._prefix, self._record = Prefix(prefix, inputs), record
        self._claim = Claim(self._prefix, command, record, overwrite, other_record)
        self._staging = Staging(self._prefix)
        self._expected = {*writes, record}
        self._opened: list[str] = []
        self._staged: dict[str, Fingerprint] = {}
        self._content: Mapping[str, Any] = {}
        self._lock = threading.Lock()

    @property
    def written(self) -> list[str]:
        """Where the files staged so far will be, without credentials."""
        return [self._prefix.shown(suffix) for suffix in self._opened]

    def __enter__(self) -> Outputs:
        with storage.explained("write to", self._prefix.location):
            self._staging.recover()
            self._check(self._expected)
            _unfinished.add(self)
            try:
                self._staging.take_over()
            except BaseException:
                self._release()
                raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                with storage.explained("write to", self._prefix.location):
                    self._publish()
        finally:
            self._release()

    def expect(self, suffixes: Iterable[str]) -> None:
        """Check further suffixes, which depend on the input, before the work.

        Another command's results are judged on entering, so these must be names that no other command writes.
        """
        added = set(suffixes)
        self._expected |= added
        self._check(added)

    @contextmanager
    def open(self, suffix: str) -> Iterator[IO[bytes]]:
        """Stage the file ``prefix + suffix``. Several threads may each stage their own."""
        self._reserve(suffix)
        try:
            with self._staging.create(suffix) as file:
                writer = FingerprintingWriter(file)
                yield cast("IO[bytes]", writer)
                fingerprint = writer.fingerprint()
        except BaseException:
            self._opened.remove(suffix)
            raise
        self._staged[suffix] = fingerprint

    def finish(self, content: Mapping[str, Any]) -> None:
        """Give the record's content, to which the command, the prefix and the fingerprints are added.

        Without this call the record holds those alone.
        """
        self._reserve(self._record)
        self._content = dict(content)

    def _reserve(self, suffix: str) -> None:
        self._prefix.check(suffix)
        with self._lock:
            # Some file systems ignore letter case.
            if suffix.casefold() in map(str.casefold, self._opened):
                raise InputError(f"Two results would both be named {self._prefix.name}{suffix}. Rename one.")
            self._opened.append(suffix)

    def _check(self, suffixes: set[str]) -> list[str]:
        """Refuse to write these suffixes, or return those of the files that must make way."""
        for suffix in sorted(suffixes):
            self._prefix.check(suffix)
        return self._claim.files_to_clear(suffixes, may_write=self._expected | suffixes)

    def _publish(self) -> None:
        old = self._check({*self._staged, self._record})
        self._staging.check_held()
        self._staging.publish(old, self._staged, self._record, self._encode_record)

    def _encode_record(self, fingerprints: Fingerprints) -> bytes:
        listed = {suffix: each for suffix, each in fingerprints.items() if suffix != LOG}
        return encode_record(
            {**self._content, "command": self._claim.command, "prefix": self._prefix.name}, listed
        )

    def _release(self) -> None:
        # What cannot be cleared now, the next run clears.
        with suppress(InputError), storage.explained("write to", self._prefix.location):
            self._staging.release()
        _unfinished.discard(self)


def abandon_staged() -> None:
    """Remove what this process has staged, and bar it from publishing. Any thread may call this."""
    for outputs in list(_unfinished):
        outputs._release()
