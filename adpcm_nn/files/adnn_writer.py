"""Codes audio as a `.adnn` stream, in pieces large enough to keep every core busy."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from adpcm_nn.codecs.container.header import LONGEST_TAGS
from adpcm_nn.codecs.container.tags import pack_tags
from adpcm_nn.codecs.g711 import law_tables
from adpcm_nn.errors import CodecError
from adpcm_nn.files.audio import Audio, Block, as_int16
from adpcm_nn.files.readers.sound import FITS_16_BITS
from adpcm_nn.files.readers.stream import facts_of
from adpcm_nn.files.report import Tally, verify
from adpcm_nn.option_checks import seconds_as_samples
from adpcm_nn.pcm import to_int16
from adpcm_nn.streams.decoder import Decoder
from adpcm_nn.streams.encoder import Encoder
from adpcm_nn.streams.options import StreamOptions
from adpcm_nn.streams.runs import thread_count

# Each thread is given this much of one channel at a time. No more than so many samples are
# gathered for that, nor for longer than this when they come from a live pipe.
THREAD_SHARE_S = 16
MOST_GATHERED_SAMPLES, MOST_GATHERING_S = 1 << 23, 0.5
_DEPTHS = {"PCM_24": "24-bit", "ALAC_24": "24-bit", "ALAC_20": "20-bit", "PCM_32": "32-bit"}


def _lossless_source(audio: Audio) -> str:
    """The `Encoder`'s name for what the samples are."""
    if audio.encoding not in FITS_16_BITS:
        depth = _DEPTHS.get(audio.encoding, "floating-point")
        raise CodecError(f"--lossless keeps up to 16 bits exactly, and this has {depth} samples")
    return audio.law or ("8bit" if audio.encoding in ("PCM_U8", "PCM_S8") else "16bit")


def _tags_that_fit(audio: Audio) -> dict[str, str]:
    tags = dict(audio.tags)
    while len(pack_tags(tags)) > LONGEST_TAGS:
        del tags[longest := max(tags, key=lambda tag: len(tags[tag]))]
        audio.notes.append(f"its {longest} is too long to keep")
    return tags


@dataclass(frozen=True)
class AdnnOutput:
    """What is asked for. `options` has only those of the `Encoder`'s that the user gave."""

    options: StreamOptions = field(default_factory=StreamOptions)
    verify: bool = False
    threads: int | None = None

    def check(self) -> None:
        """Raise OptionError now for what would fail on every file."""
        options = self.options.copy()
        seconds_as_samples("key_interval", options.pop("key_interval", 0), 1)
        if not options.get("lossless"):  # What a bitrate can be depends on the file.
            options["bitrate"] = None
        Encoder(8000, **options)

    def encoder_for(self, audio: Audio) -> tuple[Encoder, Audio]:
        """The encoder, and the audio in the form that it takes."""
        options: StreamOptions = {**self.options, "tags": _tags_that_fit(audio)}
        if options.get("lossless"):
            options["lossless"] = _lossless_source(audio)
        else:
            audio = as_int16(audio)
        encoder = Encoder(
            audio.samplerate, channels=audio.channels, threads=self.threads, **options
        )
        return encoder, audio


def _gathered(audio: Audio, threads: int) -> Iterator[Block]:
    wanted = min(THREAD_SHARE_S * audio.samplerate * threads, MOST_GATHERED_SAMPLES)
    held, count, since = list[Block](), 0, time.monotonic()
    for block in audio.blocks:
        held.append(block)
        count += block.size
        late = audio.length is None and time.monotonic() - since > MOST_GATHERING_S
        if count >= wanted or late:
            whole, held = np.concatenate(held), []
            yield whole
            count, since = 0, time.monotonic()
    if held:
        yield np.concatenate(held)


def write_adnn(file: BinaryIO, audio: Audio, output: AdnnOutput) -> Tally:
    encoder, audio = output.encoder_for(audio)
    tally = Tally(audio.samplerate, facts=facts_of(encoder.header))
    verifier = Decoder(model=output.options.get("model"), enhance=False, threads=output.threads)

    unmatched = np.zeros((0, audio.channels), np.int16)

    def send(data: bytes) -> None:
        nonlocal unmatched
        coded, unmatched = np.split(unmatched, [len(encoder.reconstructed)])
        tally.send(file, data)
        tally.length += len(coded)
        if encoder.header.lossless:
            verify(encoder.reconstructed, coded)
        else:
            tally.compare(coded, encoder.reconstructed)
        if output.verify:
            verify(verifier.decode(data), encoder.reconstructed)

    for block in _gathered(audio, thread_count(output.threads)):
        pcm = law_tables(audio.law).expand[block] if audio.law else to_int16(block)
        unmatched = np.concatenate([unmatched, pcm])
        send(encoder.encode(block))
    send(encoder.flush())
    return tally
