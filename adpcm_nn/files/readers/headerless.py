"""G.711, 16-bit PCM, GSM and VOX with no header, as telephone systems and cameras write them."""

from collections.abc import Iterable, Iterator

import numpy as np

from adpcm_nn.errors import FormatError, OptionError
from adpcm_nn.files.audio import LAWS, Audio
from adpcm_nn.files.input_options import InputOptions
from adpcm_nn.files.known_formats import Format
from adpcm_nn.files.readers import sndfile
from adpcm_nn.files.readers.camera_framing import framing_given, hisilicon_framing, payload
from adpcm_nn.files.source import Source, spooled

NO_RATE = (
    "it has no header, and its name gives no sample rate: add --input-rate if it is 16-bit PCM, "
    "or name its format with --input-format"
)
_GSM_FRAME, _GSM_SIGNATURE = 33, 0xD
# Three of the longest frames that HiSilicon's header can describe.
_FRAMING_BYTES = 1600


def samplerate_of(source: Source, usual: int | None, options: InputOptions) -> int:
    if options.samplerate and usual and options.samplerate != usual:
        source.notes.append(f"read at {options.samplerate} Hz as asked, not the usual {usual} Hz")
    if not (samplerate := options.samplerate or usual):
        raise FormatError(NO_RATE)
    return samplerate


def refuse_channels(options: InputOptions, what: str) -> None:
    if options.channels not in (None, 1):
        raise OptionError(f"{what} has one channel, not {options.channels}")


def _gsm_frames(chunks: Iterable[bytes], source: Source) -> Iterator[bytes]:
    """libsndfile repeats the frame before a bad one, and does not say so."""
    count = bad = 0
    for piece in sndfile.whole_frames(chunks, _GSM_FRAME, source.notes):
        signatures = np.frombuffer(piece, np.uint8)[::_GSM_FRAME] >> 4
        count, bad = count + len(signatures), bad + int(np.sum(signatures != _GSM_SIGNATURE))
        yield piece
    if bad > 0.8 * count:
        raise FormatError("this does not look like GSM 06.10")
    if bad:
        source.faults.append(f"{bad} of its {count} GSM frames are damaged")


def open_headerless(source: Source, kind: Format, options: InputOptions) -> Audio:
    encoding, channels = kind.encoding or "PCM_16", options.channels or 1
    samplerate, law = samplerate_of(source, kind.samplerate, options), LAWS.get(encoding)
    framing = framing_given(options)
    if law and not framing and (framing := hisilicon_framing(source.head(_FRAMING_BYTES))):
        source.notes.append(framing.note)
    chunks = payload(source.chunks(), framing)
    if law or encoding == "PCM_16":
        stored, held = (np.dtype("u1"), np.uint8) if law else (np.dtype("<i2"), np.int16)
        width = stored.itemsize * channels
        blocks = (
            np.frombuffer(piece, stored).astype(held, copy=False).reshape(-1, channels)
            for piece in sndfile.whole_frames(chunks, width, source.notes)
        )
        length = None if framing or source.size is None else source.size // width
        return Audio(samplerate, channels, blocks, length, encoding=encoding, law=law)
    refuse_channels(options, f".{kind.name}")
    chunks = _gsm_frames(chunks, source) if encoding == "GSM610" else chunks
    layout = {"format": "RAW", "subtype": encoding, "samplerate": samplerate, "channels": 1}
    return sndfile.open_file(source, source.resources.enter_context(spooled(chunks)), **layout)
