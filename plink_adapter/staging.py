"""The hidden folder in which a run's files wait, and the moves that publish them or take them back.

The record is the mark of a finished run: the old one leaves first and the new one comes last. All old
files leave before any new one comes, so even a kill in between never leaves a mix. A journal, written
before the first move, lets the next run put the old files back.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.fingerprints import Fingerprint
from plink_adapter.prefix import Prefix
from plink_adapter.records import read_record

Fingerprints = Mapping[str, Fingerprint]


class Staging:
    """One run's use of the folder ``.P.partial``. A later run at the same prefix takes the folder over."""

    def __init__(self, prefix: Prefix) -> None:
        self._prefix = prefix
        self._folder = prefix.beside(f".{prefix.name}.partial")
        # New files carry this token, so two runs never share one.
        self._token = os.urandom(4).hex()
        self._marker, self._journal = self._place("run", self._token), self._place("journal")

    def recover(self) -> None:
        """Clear up after a run that was killed while publishing."""
        if storage.exists(self._journal):
            self._clear()

    def take_over(self) -> None:
        if storage.is_url(self._folder):
            self._check_deletes()
        storage.remove_folder(self._folder)
        storage.make_folder(self._folder)
        storage.write_bytes(self._marker, b"")

    def check_held(self) -> None:
        if not storage.exists(self._marker):
            raise InputError(
                f"Another run has started writing to {self._prefix.shown()}, so this one wrote nothing. "
                "Give each run its own --out."
            )

    def release(self) -> None:
        """Take back what is half published and remove the folder, unless another run has it by now."""
        if storage.exists(self._marker):
            self._clear()

    @contextmanager
    def create(self, suffix: str) -> Iterator[IO[bytes]]:
        """A new file, open for writing."""
        target, staged = self._prefix.file(suffix), self._place(self._token, suffix)
        if storage.is_url(target):
            # Through a nameless local file, so that a failure in the caller uploads nothing.
            with storage.explained("write", tempfile.gettempdir()), tempfile.TemporaryFile() as file:
                yield file
                file.seek(0)
                with storage.explained("write", target):
                    storage.upload(file, staged)
        else:
            self.check_held()
            with storage.explained("write", target), open(staged, "wb") as file:
                yield file

    def publish(
        self, old: Sequence[str], new: Fingerprints, record: str, encode: Callable[[Fingerprints], bytes]
    ) -> None:
        """Put the staged files, ``new``, in the place of the ``old``. After a failure, `release` undoes it.

        ``encode`` gives the record's content. It is called last, since a move changes an object's stamp.
        """
        journal = {"record": record, "old": old, "new": {suffix: vars(new[suffix]) for suffix in new}}
        storage.write_bytes(self._journal, json.dumps(journal).encode())
        for suffix in old:
            storage.move(self._prefix.file(suffix), self._place("old", suffix))
        for suffix in new:
            self._move_in(suffix)
        stamped = {suffix: new[suffix].stamped(self._prefix.file(suffix)) for suffix in new}
        storage.write_bytes(self._place(self._token, record), encode(stamped))
        self._move_in(record)
        storage.remove(self._journal)

    def _check_deletes(self) -> None:
        """Publishing moves files, which a bucket that forbids deletes would refuse only after the work."""
        storage.make_folder(self._folder)
        storage.write_bytes(trial := self._place("trial", self._token), b"")
        with storage.explained("delete files, as --out must allow, at", self._prefix.location):
            storage.remove(trial)

    def _clear(self) -> None:
        if storage.exists(self._journal):
            self._undo()
        storage.remove_folder(self._folder)

    def _undo(self) -> None:
        """Reverse a publication that did not finish, sparing any file that someone has put there since."""
        record, old, new = self._read_journal()
        if record is None or self._is_settled(record):
            return
        set_aside = [suffix for suffix in old if storage.exists(self._place("old", suffix))]
        for suffix, fingerprint in new.items():
            # An old file that never left may be identical to its successor.
            was_free = suffix not in old or suffix in set_aside
            file = self._prefix.file(suffix)
            if was_free and not self._prefix.is_input(suffix) and fingerprint.matches(file):
                storage.remove(file)
        for suffix in reversed(set_aside):
            if not storage.exists(self._prefix.file(suffix)):
                storage.move(self._place("old", suffix), self._prefix.file(suffix))
        storage.remove(self._journal)

    def _is_settled(self, record: str) -> bool:
        """With a record of ours in place, either no file has moved or all have."""
        return read_record(self._prefix.file(record)).is_unchanged

    def _read_journal(self) -> tuple[str | None, list[str], Fingerprints]:
        text = storage.read_bytes(self._journal)
        try:
            journal = json.loads(text)
            new = {suffix: Fingerprint(**values) for suffix, values in journal["new"].items()}
            return journal["record"], journal["old"], new
        except (ValueError, LookupError, TypeError):
            # It was cut short, which is before the first move.
            return None, [], {}

    def _move_in(self, suffix: str) -> None:
        if storage.exists(self._prefix.file(suffix)):
            raise InputError(
                f"{self._prefix.shown(suffix)} appeared while this run was putting its files in place, so "
                "it wrote nothing. Choose another --out, or add --overwrite."
            )
        storage.move(self._place(self._token, suffix), self._prefix.file(suffix))

    def _place(self, role: str, suffix: str = "") -> str:
        return f"{self._folder}/{role}{suffix}"
