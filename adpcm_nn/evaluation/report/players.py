"""The part of the page that plays audio: its controls, and the excerpts that they play."""

import base64
import io
import json
from html import escape

import soundfile

from adpcm_nn.evaluation.codec_names import ORIGINAL
from adpcm_nn.evaluation.listening import Excerpt
from adpcm_nn.evaluation.report.markup import Names
from adpcm_nn.evaluation.results import Comparison
from adpcm_nn.pcm import Pcm


def _flac(pcm: Pcm, samplerate: int) -> str:
    soundfile.write(file := io.BytesIO(), pcm, samplerate, format="FLAC")
    return base64.b64encode(file.getvalue()).decode()


def _caption(excerpt: Excerpt, samplerate: int) -> str:
    length_s = len(excerpt.audio[ORIGINAL]) / samplerate
    if length_s == excerpt.whole_s:
        return f"The whole file, {length_s:.1f} s."
    return (
        f"An excerpt, from {excerpt.start_s:.1f} to {excerpt.start_s + length_s:.1f} s of "
        f"{excerpt.whole_s:.1f} s, where there is most speech. The figures are for all of it."
    )


def _first_choice(comparison: Comparison) -> str:
    """Ours at its lowest bitrate, which is where there is most to hear."""
    first: str = min(comparison.results, key=lambda row: (not row["ours"], row["kbps"] or 0))[
        "codec"
    ]
    return first


def parts(comparison: Comparison, names: Names) -> dict[str, str]:
    """The template's fields. Versions are numbered: 0 is the original, then come the codecs."""
    rate, excerpts = comparison.samplerate, comparison.excerpts
    versions = [ORIGINAL, *names.rows]
    groups: dict[str, list[str]] = {"": ['<button data-version="0"><b>Original</b></button>']}
    groups |= {title: [] for title in names.colours}
    for number, (codec, row) in enumerate(names.rows.items(), 1):
        button = f'<button data-version="{number}">{names.at_rate(codec)}</button>'
        groups[row["title"]].append(button)
    # Each file's audio is parsed only when it is chosen.
    audio = (
        f'<script type="application/json" id="audio-{number}">'
        f"{json.dumps([_flac(excerpt.audio[each], rate) for each in versions])}</script>"
        for number, excerpt in enumerate(excerpts)
    )
    files = comparison.conditions["files"]
    return {
        "file_options": "".join(
            f'<option data-caption="{_caption(each, rate)}">{escape(each.name)}</option>'
            for each in excerpts
        ),
        "unheard": ""
        if len(excerpts) == files
        else f"The page has room for {len(excerpts)} of the {files} files; --export writes all.",
        "buttons": "".join(f"<div>{''.join(group)}</div>" for group in groups.values()),
        "version_options": "<option>Original</option>"
        + "".join(f"<option>{names.text(codec)}</option>" for codec in names.rows),
        "first_version": str(versions.index(_first_choice(comparison))),
        "samplerate": str(rate),
        "top_khz": f"{rate / 2000:g}",
        "audio": "\n".join(audio),
    }
