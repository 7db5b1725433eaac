"""The JSON file in which a run names its command and fingerprints its files."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from plink_adapter import storage
from plink_adapter.fingerprints import Fingerprint
from plink_adapter.frozen import frozen

#: A larger file of a record's name is someone else's, and is not read.
_MAX_BYTES = 1 << 28


@frozen
class Record:
    """What an earlier run says that it wrote.

    Attributes
    ----------
    prefix : str
        Without the folder, which may be moved or copied.
    fingerprints : dict
        By suffix.
    is_unchanged : bool
        Whether the record itself is as we wrote it.
    """

    command: str = ""
    prefix: str = ""
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    is_unchanged: bool = False


def encode_record(content: Mapping[str, Any], fingerprints: Mapping[str, Fingerprint]) -> bytes:
    """``content``, which has the command and the prefix, then the fingerprints, then a checksum of both."""
    listed = {
        suffix: {key: value for key, value in vars(fingerprint).items() if value is not None}
        for suffix, fingerprint in sorted(fingerprints.items())
    }
    body = {**content, "fingerprints": listed}
    return (json.dumps(body | {"crc32": _checksum(body)}, indent=2, allow_nan=False) + "\n").encode()


def read_record(location: str) -> Record:
    """An empty record if there is no file, or it is not one of ours."""
    size = storage.size(location)
    if not size or size > _MAX_BYTES or storage.is_link(location):
        return Record()
    text = storage.read_bytes(location)
    try:
        body = json.loads(text)
        stated = body.pop("crc32")
        fingerprints = {suffix: Fingerprint(**values) for suffix, values in body["fingerprints"].items()}
        return Record(str(body["command"]), str(body["prefix"]), fingerprints, stated == _checksum(body))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Record()


def _checksum(body: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(body).encode())
