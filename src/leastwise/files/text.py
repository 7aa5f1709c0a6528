"""A text file as UTF-8 pieces that end at line ends, so that memory is bounded whatever the file's size."""

import codecs
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, AnyStr

import numpy as np

from leastwise.errors import DataError
from leastwise.files.origins import Notes, Origin

HEAD_BYTES = 1 << 20
PIECE_BYTES = 16 << 20
_TAIL_BYTES = 1 << 16  # the last piece is at least this long, so that it holds any footer whole


def count_byte(data: bytes, byte: str) -> int:
    """Several times as fast as bytes.count, in slices that stay in the cache."""
    codes, step = np.frombuffer(data, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(codes[at : at + step] == ord(byte))) for at in range(0, len(codes), step))


class Text:
    def __init__(self, origin: Origin, encoding: str | None, quoted: bool) -> None:
        self.origin, self.quoted = origin, quoted
        self.notes: Notes = {}
        with origin.open() as stream:
            head = stream.read(HEAD_BYTES)
        self.encoding = codecs.lookup(encoding or self._detect_encoding(head)).name
        if self.encoding == "ascii":
            self.encoding = "utf-8"
        if not encoding and not self.encoding.startswith("utf-8"):
            note = f"The text was read as {self.encoding}. If letters look wrong, give encoding=."
            self.notes[note] = not self.encoding.startswith("utf")
        lone_returns = b"\r" in head and re.search(rb"\r[^\n]", head[:_TAIL_BYTES])
        self._recode = not self.encoding.startswith("utf-8") or bool(lone_returns)

    def _detect_encoding(self, head: bytes) -> str:
        import chardet

        if encoding := chardet.detect(head, max_bytes=HEAD_BYTES, prefer_superset=False)["encoding"]:
            return encoding
        raise DataError(
            f"{self.origin.name} is not a table in a known format. If it is text, give encoding=."
        )

    def pieces(self) -> Iterator[tuple[bytes, bool]]:
        """Each piece, and whether it is the last. The next is fetched while the caller works."""
        with self.origin.open() as stream, ThreadPoolExecutor(1) as pool:
            lines = io.TextIOWrapper(stream, self.encoding) if self._recode else stream
            pieces = self._split(lines)  # type: ignore[type-var]
            piece, last = next(pieces)
            piece = piece.removeprefix(codecs.BOM_UTF8)
            while not last:
                coming = pool.submit(next, pieces)
                yield piece, False
                piece, last = coming.result()
            yield piece.removesuffix(b"\x1a"), True

    def _split(self, stream: IO[AnyStr]) -> Iterator[tuple[bytes, bool]]:
        def utf8(data: str | bytes) -> bytes:
            return data.encode() if isinstance(data, str) else data

        size = HEAD_BYTES
        parts = [utf8(stream.read(size))]
        while True:
            parts.append(utf8(stream.readline()))
            quotes = sum(count_byte(part, '"') for part in parts if self.quoted and b'"' in part)
            # A stray quote never closes, so the search for the end of a quoted cell is limited.
            while quotes % 2 and len(parts) < 1000 and (line := utf8(stream.readline())):
                parts.append(line)
                quotes += line.count(b'"')
            ahead = stream.read(_TAIL_BYTES)
            if len(ahead) < _TAIL_BYTES:
                yield b"".join([*parts, utf8(ahead)]), True
                return
            yield b"".join(parts), False
            size = PIECE_BYTES
            parts = [utf8(ahead), utf8(stream.read(size))]

    def lines_before(self, number: int) -> int:
        """The lines in the pieces before this one: counted only when a message needs them."""
        pieces = zip(range(number), self.pieces(), strict=False)
        return sum(count_byte(piece, "\n") for _, (piece, _) in pieces)
