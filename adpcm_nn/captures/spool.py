"""Keeps every stream's packets in one scratch file, so that memory does not grow with a capture."""

import os
import struct
from array import array
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

#: A shelf goes to the file at this size, and they all do when they come to this much together.
SHELF_BYTES, ALL_SHELVES_BYTES = 1 << 16, 1 << 25
_RECORD = struct.Struct("<HdIHH")


class Record(NamedTuple):
    sequence: int
    time_s: float
    timestamp: int
    #: Which of the stream's kinds of payload it is.
    kind: int
    payload: bytes


class Shelf:
    """One stream's records: the latest in memory, and the places of the others."""

    def __init__(self) -> None:
        self.held = bytearray()
        self.offsets, self.sizes = array("q"), array("q")


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._held_bytes = file, 0
        self._in_use: set[Shelf] = set()

    def add(self, shelf: Shelf, record: Record) -> None:
        *fields, payload = record
        shelf.held += _RECORD.pack(*fields, len(payload)) + payload
        self._in_use.add(shelf)
        self._held_bytes += _RECORD.size + len(payload)
        if len(shelf.held) >= SHELF_BYTES:
            self._store(shelf)
        if self._held_bytes >= ALL_SHELVES_BYTES:
            for each in list(self._in_use):
                self._store(each)

    def _store(self, shelf: Shelf) -> None:
        shelf.offsets.append(self._file.seek(0, os.SEEK_END))
        shelf.sizes.append(self._file.write(shelf.held))
        self._held_bytes -= len(shelf.held)
        self._in_use.remove(shelf)
        shelf.held = bytearray()

    def _pieces(self, shelf: Shelf) -> Iterator[bytes]:
        for offset, size in zip(shelf.offsets, shelf.sizes, strict=True):
            self._file.seek(offset)
            yield self._file.read(size)
        yield bytes(shelf.held)

    def records(self, shelf: Shelf) -> Iterator[Record]:
        """In the order in which they were added."""
        for piece in self._pieces(shelf):
            end = 0
            while end < len(piece):
                sequence, time_s, timestamp, kind, size = _RECORD.unpack_from(piece, end)
                end += _RECORD.size + size
                yield Record(sequence, time_s, timestamp, kind, piece[end - size : end])
