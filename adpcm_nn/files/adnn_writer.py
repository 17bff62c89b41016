"""Codes audio as a `.adnn` stream, in pieces large enough to keep every core busy."""

import math
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from adpcm_nn.codecs.container.header import LONGEST_TAGS
from adpcm_nn.codecs.container.tags import WAV_TAG, pack_tags, pack_wrapper
from adpcm_nn.codecs.g711 import law_tables
from adpcm_nn.errors import CodecError
from adpcm_nn.files import riff
from adpcm_nn.files.audio import Audio, as_int16, gathered
from adpcm_nn.files.audio_writer import wave_header
from adpcm_nn.files.readers.adnn import facts_of
from adpcm_nn.files.readers.metadata import MOST_CHUNK_BYTES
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


def _lossless_source(audio: Audio) -> str:
    """The `Encoder`'s name for what the samples are."""
    if audio.depth:
        raise CodecError(
            f"--lossless keeps up to 16 bits exactly, and this has {audio.depth} samples"
        )
    return audio.law or ("8bit" if audio.encoding in ("PCM_U8", "PCM_S8") else "16bit")


def _tags_to_keep(audio: Audio, lossless: bool) -> dict[str, str]:
    """With a WAV file's other bytes among them. What does not fit is named, the largest first."""
    if lossless and (wrapper := audio.wrapper) and wrapper.size:
        plain = (wave_header(replace(audio, chunks=[]), audio.length), bytes(wrapper.size % 2))
        tags = audio.tags | ({WAV_TAG: pack_wrapper(*wrapper)} if wrapper[:2] != plain else {})
        is_whole = len(wrapper.head + wrapper.tail) <= MOST_CHUNK_BYTES
        if is_whole and len(pack_tags(tags)) <= LONGEST_TAGS:
            audio.lost.clear()  # Even what could not be taken apart is in there.
            return tags
        audio.lost.append("it has too much beside its audio to come back byte for byte")
    tags, chunks = dict(audio.tags), list(audio.chunks)
    while True:
        head = riff.pack_header(b"".join(riff.chunk(*each) for each in chunks), 0)
        kept = tags | ({WAV_TAG: pack_wrapper(head, b"", 0)} if chunks else {})
        if len(pack_tags(kept)) <= LONGEST_TAGS:
            return kept
        # All that is over half as large as the largest goes at once, so the rounds are few.
        bound = max(*map(len, tags.values()), *(len(each.body) for each in chunks), 0, 0) // 2
        names = [tag for tag, text in tags.items() if len(text) >= bound]
        names.append(riff.chunk_names(each for each in chunks if len(each.body) >= bound))
        audio.lost.append(f"there is no room for its {', '.join(filter(None, names)) or 'tags'}")
        tags = {tag: text for tag, text in tags.items() if len(text) < bound}
        chunks = [each for each in chunks if len(each.body) < bound]


@dataclass(frozen=True)
class AdnnOutput:
    """What is asked for. `options` has only those of the `Encoder`'s that the user gave."""

    options: StreamOptions = field(default_factory=StreamOptions)
    verify: bool = False

    def check(self) -> None:
        """Raise OptionError now for what would fail on every file."""
        options = self.options.copy()
        seconds_as_samples("key_interval", options.pop("key_interval", 0), 1)
        if not options.get("lossless"):  # What a bitrate can be depends on the file.
            options["bitrate"] = None
        Encoder(8000, **options)


def write_adnn(file: BinaryIO, audio: Audio, output: AdnnOutput, threads: int | None) -> Tally:
    lossless = bool(output.options.get("lossless"))
    options: StreamOptions = {**output.options, "tags": _tags_to_keep(audio, lossless)}
    if lossless:
        options["lossless"] = _lossless_source(audio)
    else:
        audio = as_int16(audio)
    encoder = Encoder(audio.samplerate, channels=audio.channels, threads=threads, **options)
    tally = Tally(audio.samplerate, facts=facts_of(encoder.header))
    verifier = Decoder(model=output.options.get("model"), enhance=False, threads=threads)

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

    wanted = min(THREAD_SHARE_S * audio.samplerate * thread_count(threads), MOST_GATHERED_SAMPLES)
    most_s = MOST_GATHERING_S if audio.length is None else math.inf
    for block in gathered(audio.blocks, wanted, most_s):
        pcm = law_tables(audio.law).expand[block] if audio.law else to_int16(block)
        unmatched = np.concatenate([unmatched, pcm])
        send(encoder.encode(block))
    send(encoder.flush())
    return tally
