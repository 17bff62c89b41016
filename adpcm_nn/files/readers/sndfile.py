"""Reading through libsndfile: PCM in any container, and the simple ADPCM and GSM."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
import soundfile

from adpcm_nn.errors import FormatError
from adpcm_nn.files.audio import BLOCK_SAMPLES, LAWS, Audio, Block
from adpcm_nn.files.readers.spans import Span, audio_bytes, is_wave, mended_file
from adpcm_nn.files.source import Source, spooled

#: The bytes of a sample, for the encodings in which any run of whole samples can be read alone.
WIDTHS = dict.fromkeys(("PCM_S8", "PCM_U8", "ULAW", "ALAW"), 1) | {
    "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8,
}  # fmt: skip
_DEPTHS = {"PCM_24": "24-bit", "DWVW_24": "24-bit", "PCM_32": "32-bit"} | dict.fromkeys(
    ("FLOAT", "DOUBLE"), "floating-point"
)
# It would open MP3 in a WAV file, guess its length, and print to the terminal.
_MP3_TAGS = (b"\x50\0", b"\x55\0")
# It wants to see some audio before it believes a header.
_SAMPLE_BYTES = 64


@contextlib.contextmanager
def sound_file(file: IO[bytes], mode: str = "r", **layout: Any) -> Iterator[soundfile.SoundFile]:
    """By descriptor, because Ctrl-C is lost if it lands in one of soundfile's Python callbacks.

    We close the descriptor ourselves, since on Windows libsndfile frees only the handle in it.
    """
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    descriptor, sound = os.dup(file.fileno()), None
    try:
        with soundfile.SoundFile(descriptor, mode, closefd=False, **layout) as sound:
            yield sound
    finally:
        # That release closes the descriptor of a file that it fails to open, though told not to.
        if sound is not None or soundfile.__libsndfile_version__ != "1.2.0":
            os.close(descriptor)


def _blocks(sound: soundfile.SoundFile, faults: list[str]) -> Iterator[Block]:
    dtype, count = "float32" if sound.subtype in _DEPTHS else "int16", 0
    try:
        while len(block := sound.read(BLOCK_SAMPLES // sound.channels, dtype, always_2d=True)):
            count += len(block)
            yield block
    except soundfile.LibsndfileError as error:
        raise FormatError(f"it cannot be read to its end ({error.error_string})") from None
    if count < sound.frames and not faults:
        faults.append(f"the file is cut short: it has {count} of its {sound.frames} samples")


def _audio_of(sound: soundfile.SoundFile, faults: list[str]) -> Audio:
    return Audio(
        sound.samplerate,
        sound.channels,
        _blocks(sound, faults),
        sound.frames,
        encoding=sound.subtype,
        depth=_DEPTHS.get(sound.subtype),
        tags=sound.copy_metadata(),
    )


def open_file(source: Source, file: IO[bytes], **layout: Any) -> Audio:
    return _audio_of(source.resources.enter_context(sound_file(file, **layout)), source.faults)


def whole_frames(chunks: Iterable[bytes], width: int, notes: list[str]) -> Iterator[bytes]:
    """The same bytes, in pieces that are multiples of `width`."""
    held = b""
    for chunk in chunks:
        held += chunk
        if whole := len(held) // width * width:
            yield held[:whole]
            held = held[whole:]
    if held:
        notes.append(f"it ends {len(held)} bytes into a frame of {width}, which is dropped")


def _flowing(source: Source, span: Span, audio: Audio) -> Audio:
    """The same audio, read from the span a piece at a time, whatever size the header gives."""

    def blocks() -> Iterator[Block]:
        for piece in whole_frames(audio_bytes(source, span), width, source.notes):
            if law:  # libsndfile would expand it, and lose the sign of its zero.
                yield np.frombuffer(piece, np.uint8).reshape(-1, audio.channels)
            elif is_plain:
                samples = np.frombuffer(piece, span.byte_order + "i2").astype(np.int16)
                yield samples.reshape(-1, audio.channels)
            else:
                header = span.header_for(source, len(piece))
                with spooled([header, piece]) as file, sound_file(file) as sound:
                    yield from _blocks(sound, source.faults)

    law, width = LAWS.get(audio.encoding), WIDTHS[audio.encoding] * audio.channels
    is_plain = audio.encoding == "PCM_16" and is_wave(source)
    length = None if source.size is None else (span.size or 0) // width
    return replace(audio, blocks=blocks(), length=length, law=law)


def open_sound(source: Source, span: Span | None) -> Audio | None:
    """None if the header names a codec that is not for libsndfile."""
    if span and span.body(source, b"fmt ").startswith(_MP3_TAGS):
        return None
    # Where it could miss the audio, it is shown only a header, and is given the audio by us.
    led = span if span and (span.mended or source.size is None or is_wave(source)) else None
    if led:
        sample = [led.header_for(source, _SAMPLE_BYTES), bytes(_SAMPLE_BYTES)]
        file = source.resources.enter_context(spooled(sample))
    else:
        file = mended_file(source, span)
    try:
        sound = source.resources.enter_context(sound_file(file))
    except soundfile.LibsndfileError:
        return None
    audio = _audio_of(sound, source.faults)
    if audio.encoding.startswith("ALAC"):
        return None
    if not span and "truncated" in sound.extra_info:
        source.faults.append("the file is cut short")
    if span and audio.encoding in (WIDTHS if led else LAWS):
        return _flowing(source, span, audio)
    return open_file(source, mended_file(source, span)) if led else audio


def recognises(source: Source) -> bool:
    """For the rare formats that it alone knows. It takes any byte of ones for MP3."""
    if source.size is None or source.head(1) == b"\xff":
        return False
    try:
        with sound_file(source.file):
            return True
    except soundfile.LibsndfileError:
        return False
