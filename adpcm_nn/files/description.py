"""What `info` says of a file. It needs no plug-in or model, since it decodes no `.adnn`."""

from typing import Any

from adpcm_nn.files import known_formats
from adpcm_nn.files.g726.probe import Ranking
from adpcm_nn.files.g726.reading_choice import Unclear
from adpcm_nn.files.input_options import AS_STATED, InputOptions
from adpcm_nn.files.pcm_reader import Input
from adpcm_nn.files.readers.stream import scan
from adpcm_nn.files.source import Source

Facts = dict[str, Any]


def _size(samples: int, samplerate: int, size: int | None) -> Facts:
    seconds = samples / samplerate
    kbps = round(size * 8 / 1000 / seconds, 3) if samples and size else None
    return {"samples": samples, "seconds": round(seconds, 6), "bytes": size, "kbps": kbps}


def _describe_adnn(source: Source) -> Facts:
    (header, *others), length, size, frames, faults = scan(source)
    key_interval_s = header.frames_per_key * header.frame_samples / header.coded_rate
    return {
        "format": "adnn",
        "version": header.version,
        "samplerate": header.samplerate,
        "channels": header.channels,
        **_size(length, header.samplerate, size),
        "band_hz": header.band_hz,
        "lossless": header.lossless,
        "enhance": header.enhance,
        "predictor": header.predictor,
        "model": header.weights_hash.hex() or None,
        "quantizer": header.quantizer,
        "rate": "lossless" if header.lossless else "fixed" if header.bits else "variable",
        "bits": header.bits,
        "key_interval_s": round(key_interval_s, 6) or None,
        "frames": frames,
        "streams": 1 + len(others),
        "tags": dict(header.tags),
        "notes": [],
        "faults": faults,
    }


def _candidates(ranking: Ranking) -> Facts:
    candidates = [
        each._replace(score_db=round(each.score_db, 2), illegal_codes=round(each.illegal_codes, 4))
        for each in ranking.readings
    ]
    return {"clear": ranking.clear, "candidates": [each._asdict() for each in candidates]}


def _describe_audio(opened: Input) -> Facts:
    source = opened.source
    remarks = {"notes": source.notes, "faults": source.faults}
    try:
        audio = opened.audio()
    except Unclear as error:
        samplerate = opened.options.samplerate or known_formats.TELEPHONE_RATE
        facts = {"format": "g726", "container": "raw", "samplerate": samplerate, "channels": 1}
        return facts | _candidates(error.ranking) | {"bytes": source.size, "tags": {}} | remarks
    name = opened.kind.name if opened.kind else None
    facts = {"format": name, "encoding": audio.encoding}
    if layout := opened.layout:
        facts = {"format": "g726", "container": layout.container}
    facts |= {"samplerate": audio.samplerate, "channels": audio.channels}
    if layout and opened.examination and layout.container == "raw":
        facts |= _candidates(opened.examination.ranking())
    samples = sum(map(len, audio.blocks))
    facts |= _size(samples, audio.samplerate, source.bytes_known)
    if layout:
        facts |= {"bits": layout.bits, "packing": layout.packing, "dialect": layout.dialect}
        if layout.framing:
            facts |= {"packet_size": layout.framing.size, "packet_header": layout.framing.header}
    return facts | {"tags": audio.tags} | remarks


def describe(source: Source, options: InputOptions = AS_STATED) -> Facts:
    """Facts about the file, ready for JSON. "faults" lists any damage."""
    opened = Input(source, options)
    return _describe_adnn(source) if opened.kind is known_formats.ADNN else _describe_audio(opened)
