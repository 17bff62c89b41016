"""Writes standard G.726: from samples, or from codes that are only repacked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from adpcm_nn import g726
from adpcm_nn.errors import OptionError
from adpcm_nn.files import known_formats, riff
from adpcm_nn.files.audio import Audio, Codes, as_int16, for_telephone
from adpcm_nn.files.destination import can_rewind
from adpcm_nn.files.g726 import headers
from adpcm_nn.files.g726.headers import Octets, pack
from adpcm_nn.files.known_formats import TELEPHONE_RATE, Format
from adpcm_nn.files.report import Tally, note_lost, verify

DEFAULT_BITS = 4


@dataclass(frozen=True)
class G726Output:
    """What is asked for. None follows G.726 input, and otherwise takes the default."""

    kind: Format
    bits: int | None = None
    dialect: str | None = None
    verify: bool = False

    def __post_init__(self) -> None:
        if self.bits:
            if self.kind.bits not in (None, self.bits):
                raise OptionError(
                    f".{self.kind.name} holds {self.kind.bits} bits a sample, not {self.bits}"
                )
            headers.pack_header(self.kind.name, self.bits, "standard", None)

    def keeps(self, audio: Audio) -> Codes | None:
        """The input's codes, if they can be written as they are."""
        codes, bits = audio.codes, self.bits or self.kind.bits
        if not codes or bits not in (None, codes.bits) or self.dialect not in (None, codes.dialect):
            return None
        return None if self.kind is known_formats.AU and codes.bits == 2 else codes


def _encoded(audio: Audio, bits: int, dialect: str, check: bool, tally: Tally) -> Iterator[Octets]:
    encoder = g726.Encoder(bits=bits, packing=None, dialect=dialect)
    verifier = g726.Decoder(bits=bits, packing=None, dialect=dialect)
    for block in as_int16(audio).blocks:
        codes = np.frombuffer(encoder.encode(block), np.uint8)
        tally.compare(block, encoder.reconstructed)
        if check:
            verify(verifier.decode(codes), encoder.reconstructed)
        yield codes


def write_g726(file: BinaryIO, audio: Audio, output: G726Output) -> Tally:
    container, packing = output.kind.name, output.kind.packing or headers.PACKINGS[output.kind.name]
    if codes := output.keeps(audio):
        bits, dialect, chunks = codes
        tally = Tally(audio.samplerate, facts=[f"the same {bits}-bit codes"])
        if output.kind.headerless and audio.samplerate != TELEPHONE_RATE:
            audio.notes.append(f"the output is at {audio.samplerate} Hz too, and cannot say so")
        if bits == 5 and container == "wav" and dialect != "ffmpeg":
            audio.notes.append(
                "FFmpeg garbles these codes; --dialect ffmpeg codes them again for it"
            )
    else:
        audio, tally = for_telephone(audio, TELEPHONE_RATE, "G.726"), Tally(TELEPHONE_RATE)
        bits = output.bits or output.kind.bits or DEFAULT_BITS
        dialect = output.dialect or headers.default_dialect(container, bits)
        chunks = _encoded(audio, bits, dialect, output.verify, tally)

    def header(samples: int | None) -> bytes:
        return headers.pack_header(container, bits, dialect, samples, audio.samplerate, audio.tags)

    tally.send(file, header(None))
    held = np.zeros(0, np.uint8)
    for chunk in chunks:
        tally.length += len(chunk)
        held = np.concatenate([held, chunk])
        whole = len(held) // 8 * 8  # Eight codes end on a whole byte.
        tally.send(file, pack(held[:whole], bits, packing))
        held = held[whole:]
    tally.send(file, pack(held, bits, packing))
    if can_rewind(file):
        tally.send(file, bytes(tally.size % 2 if container == "wav" else 0))
        file.seek(0)
        file.write(header(tally.length))
    note_lost(audio, filter(riff.tag_chunk, audio.tags) if container == "wav" else ())
    return tally
