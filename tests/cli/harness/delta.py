"""Writes Delta logs from the protocol, for what the deltalake package does not write."""

import base64
import json
import string
import struct
import uuid
import zlib
from urllib.parse import quote

import numpy as np
import pyarrow.parquet as pq

from .lake import write

Z85 = bytes.maketrans(
    (string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~").encode(),
    (string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#").encode(),
)
BITMAP_MAGIC, COOKIE_WITHOUT_RUNS, COOKIE_WITH_RUNS = 1681511377, 12346, 12347


def field(name, kind, number=None, stored=None):
    """A column. One that is mapped has a number, and a name in the files."""
    mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": stored}
    return {"name": name, "type": kind, "nullable": True, "metadata": mapping if number else {}}


def struct_of(*fields):
    return {"type": "struct", "fields": fields}


def _z85(data):
    return base64.b85encode(data, pad=True).translate(Z85).decode()


def _container(rows):
    """Whether these 16-bit numbers are stored as runs, and their bytes: the smallest of Roaring's three forms."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    if 4 * len(runs) + 2 < min(2 * len(rows), 8192):
        return True, struct.pack("<H", len(runs)) + b"".join(struct.pack("<HH", run[0], len(run) - 1) for run in runs)
    if len(rows) <= 4096:
        return False, rows.astype("<u2").tobytes()
    return False, np.packbits(np.isin(np.arange(1 << 16), rows), bitorder="little").tobytes()


def _bitmap(rows):
    rows = np.unique(rows)
    parts = {high: rows[rows >> 16 == high] & 0xFFFF for high in np.unique(rows >> 16)}
    has_runs, bodies = zip(*map(_container, parts.values()), strict=True)
    if any(has_runs):
        head = struct.pack("<HH", COOKIE_WITH_RUNS, len(parts) - 1) + np.packbits(has_runs, bitorder="little").tobytes()
    else:
        head = struct.pack("<II", COOKIE_WITHOUT_RUNS, len(parts))
    head += b"".join(struct.pack("<HH", high, len(part) - 1) for high, part in parts.items())
    if not any(has_runs) or len(parts) >= 4:
        head += np.cumsum([len(head) + 4 * len(parts), *map(len, bodies[:-1])]).astype("<u4").tobytes()
    return struct.pack("<IQI", BITMAP_MAGIC, 1, 0) + head + b"".join(bodies)


class Log:
    """A Delta table. Each call adds one version to it."""

    def __init__(self, folder, fields, **options):
        self.folder, self.version, self._live = folder, -1, {}
        (folder / "_delta_log").mkdir(parents=True)
        self.define(fields, **options)

    def commit(self, *actions):
        self.version += 1
        lines = "".join(json.dumps(action) + "\n" for action in actions)
        (self.folder / "_delta_log" / f"{self.version:020}.json").write_text(lines)

    def define(self, fields, partitions=(), mapping=None, features=()):
        features = ["deletionVectors", *features, *(["columnMapping"] if mapping else [])]
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        mapped = {"delta.columnMapping.mode": mapping, "delta.columnMapping.maxColumnId": "99"}
        metadata = {
            "id": str(uuid.UUID(int=1)),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(struct_of(*fields)),
            "partitionColumns": partitions,
            "configuration": {"delta.enableDeletionVectors": "true"} | (mapped if mapping else {}),
        }
        self.commit(
            {"protocol": protocol | {"readerFeatures": features, "writerFeatures": features}}, {"metaData": metadata}
        )

    def add(self, name, columns, partition=None, statistics=None, **options):
        path = write(self.folder / name, columns, **options)
        self._live[name] = {
            "path": quote(name),
            "partitionValues": partition or {},
            "size": path.stat().st_size,
            "modificationTime": 0,
            "dataChange": True,
            "stats": json.dumps({"numRecords": pq.read_metadata(path).num_rows} | (statistics or {})),
        }
        self.commit({"add": self._live[name]})
        return path

    def delete(self, name, rows, inline=False):
        """Gives a file a deletion vector of these rows, in place of any earlier one."""
        bitmap, identity = _bitmap(rows), uuid.UUID(int=self.version + 1)
        vector = {"storageType": "i", "pathOrInlineDv": _z85(bitmap)}
        if not inline:
            # Writers pack several vectors into one file.
            entries = [struct.pack(f">I{len(it)}sI", len(it), it, zlib.crc32(it)) for it in (_bitmap([0]), bitmap)]
            (self.folder / "dv").mkdir(exist_ok=True)
            (self.folder / "dv" / f"deletion_vector_{identity}.bin").write_bytes(b"\x01" + b"".join(entries))
            vector = {"storageType": "u", "pathOrInlineDv": "dv" + _z85(identity.bytes), "offset": 1 + len(entries[0])}
        old = self._live[name]
        self._live[name] = old | {"deletionVector": vector | {"sizeInBytes": len(bitmap), "cardinality": len(rows)}}
        removal = {key: value for key, value in old.items() if key in ("path", "dataChange", "deletionVector")}
        self.commit({"remove": removal}, {"add": self._live[name]})
