"""The RTP streams of a capture file, each with its facts and its audio."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from adpcm_nn.captures.identification import Coding, PayloadHints, identify
from adpcm_nn.captures.spool import Record, Spool
from adpcm_nn.captures.streams import WITNESSES, Capture, Stream
from adpcm_nn.captures.timeline import audio_blocks
from adpcm_nn.errors import FormatError
from adpcm_nn.files.audio import Audio

#: A payload type is judged by its first packets. A call may open with a minute of silence.
EXAMINED_PACKETS = 4000


@contextlib.contextmanager
def read_capture(chunks: Iterable[bytes], scratch: Path | None = None) -> Iterator[Capture]:
    """The payloads are kept in a nameless file in the folder `scratch`."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        yield Capture(chunks, Spool(file))


class CapturedStream:
    def __init__(self, capture: Capture, stream: Stream, hints: PayloadHints) -> None:
        self._capture, self._stream = capture, stream
        by_packets = sorted(range(len(stream.kinds)), key=lambda at: -stream.packets_of_kind[at])
        self._codings = {
            place: identify(stream.kinds[place], self._first_of_kind(place), hints)
            for place in by_packets
        }
        #: The commonest that can be decoded, else that is audio, else of any kind.
        self.coding = min(
            self._codings.values(),
            key=lambda coding: (not coding.media, not coding.problem),
            default=Coding("unknown", 8000, "the data"),
        )
        #: Why some or all of its audio cannot be had.
        self.faults = list(self._faults())

    def _records(self) -> Iterator[Record]:
        return self._capture.spool.records(self._stream.shelf)

    def _first_of_kind(self, place: int) -> list[Record]:
        records = (record for record in self._records() if record.kind == place)
        count = min(self._stream.packets_of_kind[place], EXAMINED_PACKETS)
        return sorted(itertools.islice(records, count))

    def _is_played(self, coding: Coding) -> bool:
        return bool(coding.media) and coding.samplerate == self.coding.samplerate

    def _faults(self) -> Iterator[str]:
        if clipped := self._stream.clipped:
            yield f"only the start of {clipped} packets was captured; capture with tcpdump -s 0"
        for place, coding in self._codings.items():
            count = self._stream.packets_of_kind[place]
            if coding is self.coding and coding.problem:
                yield f"it cannot be decoded: {coding.problem}"
            elif (
                count >= WITNESSES
                and (coding.media or coding.problem)
                and not self._is_played(coding)
            ):
                why = coding.problem or f"they are at {coding.samplerate} Hz"
                kind = self._stream.kinds[place].payload_type
                yield f"{count} packets of type {kind} cannot be decoded: {why}"

    def audio(self) -> Audio:
        decoders = {
            place: coding.media.decoder(realtime=False)
            for place, coding in self._codings.items()
            if coding.media and self._is_played(coding)
        }
        if not decoders:
            raise FormatError(self.faults[0] if self.faults else "it holds no audio")
        samplerate = self.coding.samplerate
        return Audio(samplerate, 1, audio_blocks(self._records(), decoders, samplerate))

    def facts(self) -> dict[str, Any]:
        """Ready for JSON."""
        stream, coding = self._stream, self.coding
        source, destination = stream.endpoints()
        return {
            "source": source,
            "destination": destination,
            "ssrc": f"{stream.ssrc:08x}",
            "payload_types": sorted({kind.payload_type for kind in stream.kinds}),
            "payload": coding.name,
            "evidence": coding.evidence,
            "dialect": coding.media.dialect if coding.media and "G726" in coding.name else None,
            "samplerate": coding.samplerate,
            "start_s": round(stream.first_s - self._capture.start_s, 3),
            "seconds": round(stream.last_s - stream.first_s, 3),
            "packets": stream.reception.received,
            "lost": stream.reception.lost,
            "duplicates": stream.reception.duplicates,
            "decodable": bool(coding.media),
            "faults": self.faults,
        }
