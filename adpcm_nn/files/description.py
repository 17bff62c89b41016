"""What `info` says of a file. It needs no plug-in or model, since it decodes no `.adnn`."""

from typing import Any

from adpcm_nn.files import known_formats, riff
from adpcm_nn.files.g726.reading_choice import Unclear
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.known_formats import Format
from adpcm_nn.files.pcm_reader import open_audio
from adpcm_nn.files.readers.adnn import details_of, scan
from adpcm_nn.files.source import Source

Facts = dict[str, Any]


def _shape(samplerate: int, channels: int, samples: int, size: int) -> Facts:
    seconds = samples / samplerate
    return {
        "samplerate": samplerate,
        "channels": channels,
        "samples": samples,
        "seconds": round(seconds, 6),
        "bytes": size,
        "kbps": round(size * 8 / 1000 / seconds, 3) if samples else None,
    }


def _facts(source: Source, kind: Format, options: InputOptions) -> Facts:
    if kind is known_formats.ADNN:
        found = scan(source.from_start())
        source.faults += found.faults
        header = found.headers[0]
        shape = _shape(header.samplerate, header.channels, found.length, found.size)
        return shape | details_of(found) | {"tags": found.tags}
    try:
        audio = open_audio(source, kind, options)
    except Unclear as error:
        samplerate = options.samplerate or known_formats.TELEPHONE_RATE
        facts = {"format": "g726", "container": "raw", "samplerate": samplerate, "channels": 1}
        return facts | error.ranking.facts() | {"bytes": source.size, "tags": {}}
    details, samples = audio.details(), sum(map(len, audio.blocks))
    shape = _shape(audio.samplerate, audio.channels, samples, source.bytes_known)
    chunks = {"wav_chunks": riff.chunk_names(audio.chunks) or None}
    return {"encoding": audio.encoding} | shape | details | chunks | {"tags": audio.tags}


def describe(source: Source, kind: Format, options: InputOptions = AS_STATED) -> Facts:
    """Facts about the file, ready for JSON. "faults" lists any damage."""
    facts = {"format": kind.name} | _facts(source, kind, options)
    return facts | {"notes": source.notes, "faults": source.faults}
