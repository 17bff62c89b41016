"""Finds the headers and sound frames in `.adnn` bytes as they arrive, stepping over damage."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from adpcm_nn.codecs.bitstream.fields import FieldReader, NeedMore
from adpcm_nn.codecs.container.frames import SHORTEST_FRAME, SYNC, End, Frame, read_frame
from adpcm_nn.codecs.container.header import (
    LONGEST_HEADER,
    MAGIC,
    DamagedHeader,
    Header,
    read_header,
    resembles_magic,
)
from adpcm_nn.codecs.container.tags import read_tags
from adpcm_nn.errors import FormatError

# Frames cut out of a stream leave no bytes behind. Up to this many at a time are believed, and
# in all as many samples as have been sound and this many more.
MOST_VANISHED_FRAMES = 600
MOST_VANISHED_SAMPLES = 1 << 23
# False starts are checksummed in vain. This bounds that work, as a multiple of the input.
MOST_WASTE = 64

# Each search for a flipped bit reads a header hundreds of times.
MOST_FAILED_REPAIRS = 32

#: A frame, or a header with one of its first bytes wrong at most.
_STARTS = re.compile(b"[" + SYNC[:1] + MAGIC[:1] + b"]|." + MAGIC[1:], re.DOTALL)


def _repaired(data: bytes | bytearray, examined: int) -> tuple[Header, int] | None:
    """The header and its length, if flipping a bit in the bytes `examined` makes it sound."""
    trial = bytearray(data)
    for place in range(min(examined, len(trial))):
        for bit in range(8):
            trial[place] ^= 1 << bit
            with contextlib.suppress(FormatError, NeedMore):
                reader = FieldReader(trial)
                return read_header(reader), reader.position
            trial[place] ^= 1 << bit
    return None


class Scanner:
    """Give it bytes with `scan`. Streams that follow one another count as one recording."""

    def __init__(self) -> None:
        #: Those of the first stream and of the latest.
        self.header: Header | None = None
        self.stream: Header | None = None
        #: Whether the latest stream's end record has been seen.
        self.ended = False
        #: The samples of each channel so far, at the recording's own rate.
        self.length = 0
        self.streams = self.frames = self.missing_frames = self.bytes_read = 0
        #: What was wrong, other than frames that are missing and an end that has not come.
        self.faults: list[str] = []
        self._buffer = bytearray()
        self._stopped = False
        self._position = self._skipped = self._wasted = self._failed_repairs = 0
        self._earlier_length = self._coded_length = 0
        self._credible_samples = MOST_VANISHED_SAMPLES

    def scan(self, data: bytes, *, final: bool = False) -> Iterator[Frame]:
        """The frames that `data` completes, in order. `final` says that no more comes."""
        return (event for event in self.events(data, final=final) if isinstance(event, Frame))

    def events(self, data: bytes, *, final: bool = False) -> Iterator[Header | Frame | End]:
        """As `scan`, with each stream's header before its frames and its end after them."""
        self.bytes_read += len(data)
        if self._stopped:
            return
        del self._buffer[: self._position]
        self._buffer += data
        self._position = 0
        with contextlib.suppress(NeedMore):
            if not self.stream:
                yield self._first_header(final)
            while self._position < len(self._buffer) and not self._stopped:
                yield from self._next_events(final)
        if final and self.ended and self._skipped:
            self._note("more data follows the end of the stream")

    @property
    def stream_start_s(self) -> float:
        return self._earlier_length / self.stream.samplerate if self.stream else 0.0

    @property
    def next_frame(self) -> int:
        return self._coded_length // self.stream.frame_samples if self.stream else 0

    @property
    def unscanned(self) -> int:
        """The bytes that are held until more come."""
        return len(self._buffer) - self._position

    def resume(self, frame_number: int, bytes_left_out: int) -> None:
        """The next bytes start that frame, and those before it are taken to be sound."""
        assert self.stream is not None
        leapt, size = frame_number - self.next_frame, self.stream.frame_samples
        self.frames += leapt
        self.bytes_read += bytes_left_out
        self._credible_samples += leapt * size * self.stream.channels
        self._position, self._skipped = len(self._buffer), 0
        self._coded_length = frame_number * size

    def end_so_far(self) -> End:
        """Stands in for the end record of a stream that is cut short."""
        return End(self._coded_length, self.length - self._earlier_length)

    def _note(self, fault: str) -> None:
        if fault not in self.faults[-8:]:
            self.faults.append(fault)

    def _read_header(self, reader: FieldReader, final: bool) -> tuple[Header, str | None]:
        """The header at the reader's position, and any fault in it. Without it a stream is lost."""
        start = reader.position
        try:
            return read_header(reader), None
        except (DamagedHeader, NeedMore) as error:
            data = self._buffer[start : start + LONGEST_HEADER]
            if len(data) >= len(MAGIC) and not resembles_magic(data):
                raise
            if not final and len(data) < LONGEST_HEADER:
                raise NeedMore from None
            examined = len(data) if isinstance(error, NeedMore) else reader.position - start
            hopeful = self._failed_repairs < MOST_FAILED_REPAIRS
            if not (repaired := hopeful and _repaired(data, max(examined, len(MAGIC)))):
                self._failed_repairs += 1
                raise
        reader.position = start + repaired[1]
        return repaired[0], "a flipped bit in the header was repaired"

    def _first_header(self, final: bool) -> Header:
        try:
            reader = FieldReader(self._buffer)
            return self._open(*self._read_header(reader, final), reader, final)
        except NeedMore:
            if not final:
                raise
            problem = FormatError(
                "the .adnn header is cut short" if self._buffer else "there is no data"
            )
        except DamagedHeader as error:
            problem = error
        # A recorder may have stopped within its header, and then started again.
        if self._buffer.startswith(MAGIC[:1]):
            if not final and len(self._buffer) < 2 * LONGEST_HEADER:
                raise NeedMore
            if (restart := self._buffer.find(MAGIC, 1, LONGEST_HEADER)) > 0:
                reader = FieldReader(self._buffer, restart)
                try:
                    header, _ = self._read_header(reader, final=True)
                except FormatError, NeedMore:
                    raise problem from None
                fault = "the stream starts with the remains of another"
                return self._open(header, fault, reader, final)
        raise problem

    def _open(self, header: Header, fault: str | None, reader: FieldReader, final: bool) -> Header:
        """Go on with the stream whose tags are at the reader's position."""
        tags_start = reader.position
        try:
            if header.tag_bytes:
                header = replace(header, tags=read_tags(reader.take(header.tag_bytes)))
        except (FormatError, NeedMore) as error:
            if isinstance(error, NeedMore) and not final:
                raise
            self._wasted += reader.position - tags_start
            reader.position = tags_start
            self._note("the tags are damaged")
        if fault:
            self._note(fault)
        self.header, self.stream = self.header or header, header
        self._position, self._skipped = reader.position, 0
        self._earlier_length, self._coded_length = self.length, 0
        self.ended = False
        self.streams += 1
        return header

    def _next_events(self, final: bool) -> Iterator[Header | Frame | End]:
        """What starts at the position, if anything does. Raises NeedMore."""
        assert self.stream is not None
        reader = FieldReader(self._buffer, self._position)
        try:
            if self._buffer[self._position] != SYNC[0]:
                yield from self._further_stream(self.stream, reader, final)
                return
            if not self.ended and self._follows(record := read_frame(self.stream, reader)):
                self._position, self._skipped = reader.position, 0
                yield record
                return
        except NeedMore:
            if not final:
                raise
        except FormatError:
            pass
        self._skip(reader.position - self._position)

    def _further_stream(
        self, last: Header, reader: FieldReader, final: bool
    ) -> Iterator[Header | End]:
        seconds = f"{self.length / last.samplerate:.2f} s"
        try:
            header, fault = self._read_header(reader, final)
        except DamagedHeader:
            raise
        except FormatError as error:
            self._stop(f"another stream follows at {seconds} and was left out: {error}")
            return
        if (header.samplerate, header.channels) != (last.samplerate, last.channels):
            self._stop(
                f"another stream follows at {seconds} and was left out: it has "
                f"{header.samplerate} Hz and {header.channels} channel(s), "
                f"not {last.samplerate} Hz and {last.channels}"
            )
            return
        cut, stray = not self.ended, self._skipped
        end = self.end_so_far()
        header = self._open(header, fault, reader, final)
        if cut:
            self._note(f"a stream is cut short at {seconds}, where another begins")
            yield end
        elif stray:
            self._note(f"damaged data lies between two streams, at {seconds}")
        yield header

    def _stop(self, fault: str) -> None:
        self._note(fault)
        self._stopped = True

    def _follows(self, record: Frame | End) -> bool:
        """Take in the record if it can come next, perhaps with some frames missing before it."""
        assert self.stream is not None
        header, size = self.stream, self.stream.frame_samples
        start = record.number * size if isinstance(record, Frame) else record.coded_length
        gap = start - self._coded_length
        vanished = max(gap - self._skipped // SHORTEST_FRAME * size, 0)
        if gap < 0 or vanished > MOST_VANISHED_FRAMES * size:
            return False
        if vanished * header.channels > self._credible_samples:
            return False
        self._credible_samples -= vanished * header.channels
        if self._skipped and not gap and (self._coded_length or not header.tag_bytes):
            self._note("stray bytes lie between frames")
        self.missing_frames += -(-gap // size)
        if isinstance(record, Frame):
            self.frames += 1
            self._credible_samples += record.length * header.channels
            self._coded_length = start + record.length
            self.length = self._earlier_length + header.output_length(self._coded_length)
        else:
            self.length = self._earlier_length + record.length
            self.ended = True
        return True

    def _skip(self, examined: int) -> None:
        """Move to the next place where a frame or a header may start."""
        self._wasted += examined
        if self._wasted > MOST_WASTE * self.bytes_read:
            raise FormatError("the stream is too damaged to search for frames")
        found = _STARTS.search(self._buffer, self._position + 1)
        # The last few bytes may be the start of a header whose rest has yet to come.
        place = found.start() if found else max(len(self._buffer) - len(MAGIC), self._position + 1)
        self._skipped += place - self._position
        self._position = place
