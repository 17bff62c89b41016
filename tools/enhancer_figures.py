"""Measure what the enhancer adds to speech, and that it does other sounds no harm.

python tools/enhancer_figures.py SPEECH_8K SPEECH_16K --docs docs
"""

from pathlib import Path

import numpy as np

import adpcm_nn
from adpcm_nn.evaluation.measures import distill_mos, pesq, snr_db, visqol
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files
from adpcm_nn.pcm import Pcm
from doc_tables import measuring_parser
from enhancer_training.not_speech import sounds, spectral_error_db

#: The sample rate and kbit/s of each row.
FILES = ((8000, 8), (8000, 16), (16000, 16), (16000, 24))
PACKETS = ((8000, 12), (16000, 24))
PACKET_MS = 20
SOUND_SECONDS = 3


def through_file(pcm: Pcm, samplerate: int, kbps: int) -> list[Pcm]:
    """The exact decode and the enhanced one."""
    data = adpcm_nn.encode(pcm, samplerate, bitrate=kbps)
    return [adpcm_nn.decode(data, enhance=enhance)[0] for enhance in (False, True)]


def through_packets(pcm: Pcm, samplerate: int, kbps: int) -> list[Pcm]:
    size = PACKET_MS * samplerate // 1000
    encoder = adpcm_nn.PacketEncoder(samplerate, packet_ms=PACKET_MS, bitrate=kbps)
    blocks = np.pad(pcm, (0, -len(pcm) % size)).reshape(-1, size)
    packets = [encoder.encode(block) for block in blocks]
    decoders = (
        adpcm_nn.PacketDecoder(samplerate, packet_ms=PACKET_MS, bitrate=kbps, enhance=enhance)
        for enhance in (False, True)
    )
    return [np.concatenate(list(map(each.decode, packets)))[: len(pcm)] for each in decoders]


def speech_row(clips: list[Pcm], samplerate: int, kbps: int, packets: bool) -> list[str]:
    pairs = [(through_packets if packets else through_file)(pcm, samplerate, kbps) for pcm in clips]
    row = ["packets" if packets else "file", f"{samplerate // 1000} kHz", str(kbps)]
    for measure in (pesq, visqol, distill_mos):
        scores = [
            [measure(pcm, decoded, samplerate) for decoded in pair]
            for pcm, pair in zip(clips, pairs, strict=True)
        ]
        row.append("{:.2f} → {:.2f}".format(*np.nanmean(np.array(scores, float), axis=0)))
    return row


def sound_rows(clips: dict[int, list[Pcm]]) -> list[list[str]]:
    rows: dict[str, list[str]] = {}
    for samplerate, kbps in FILES:
        speech = np.concatenate(clips[samplerate])[: SOUND_SECONDS * samplerate]
        for name, pcm in sounds(speech, samplerate).items():
            exact, enhanced = through_file(pcm, samplerate, kbps)
            waveform = snr_db(pcm, exact) - snr_db(pcm, enhanced)
            before, after = (spectral_error_db(pcm, each, samplerate) for each in (exact, enhanced))
            rows.setdefault(name, [name]).append(f"{after - before:+.1f} / {waveform:+.1f}")
    return list(rows.values())


def read_clips(folder: Path, every: int) -> list[Pcm]:
    return [read_audio(path)[0] for path in audio_files([folder])[::every]]


def main() -> None:
    parser = measuring_parser(__doc__, "narrowband", "wideband")
    parser.add_argument("--every", type=int, default=1, help="take only one file in this many")
    arguments = parser.parse_args()
    folders = {8000: arguments.narrowband, 16000: arguments.wideband}
    clips = {rate: read_clips(folder, arguments.every) for rate, folder in folders.items()}
    headings = ["Sound", *(f"{rate // 1000} kHz, {kbps} kbit/s" for rate, kbps in FILES)]
    arguments.docs.table("enhancer-sounds", headings, sound_rows(clips))
    rows = [speech_row(clips[rate], rate, kbps, False) for rate, kbps in FILES]
    rows += [speech_row(clips[rate], rate, kbps, True) for rate, kbps in PACKETS]
    headings = ["Coded as", "Sample rate", "kbit/s", "PESQ", "ViSQOL", "Distill-MOS"]
    arguments.docs.table("enhancer-speech", headings, rows)


if __name__ == "__main__":
    main()
