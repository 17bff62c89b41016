"""The audio and the options of each golden stream that `golden.py add` writes."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from adpcm_nn.codecs.container.tags import WAV_TAG, pack_wrapper
from adpcm_nn.codecs.g711 import law_tables
from adpcm_nn.files.audio_reader import read_audio
from adpcm_nn.files.folders import audio_files

SAMPLES = Path(__file__).parent.parent / "samples"

#: Samples, their rate, and the encoder's options.
Case = tuple[Any, int, dict[str, Any]]


def _clip(name: str) -> Any:
    return soundfile.read(SAMPLES / f"{name}.wav", dtype="int16")[0]


def _joined(*pieces: Any) -> Any:
    return np.concatenate(pieces).astype(np.int16)


def _channels(*channels: Any) -> Any:
    return np.rint(np.stack(channels, axis=1)).astype(np.int16)


def _extremes(speech: Any) -> Any:
    """Silence, a click, a full-scale square wave, a whisper and a pure tone."""
    square = np.tile([32767] * 9 + [-32768] * 9, 25)
    tone = np.rint(9000 * np.sin(0.7 * np.arange(1000)))
    quiet = speech[:400] // 300
    return _joined(np.zeros(200), speech[:500], np.zeros(900), [-32768], quiet, square, quiet, tone)


def _octets(speech: Any, law: str) -> Any:
    """Speech in G.711, and then each of the 256 octets, among them mu-law's negative zero."""
    values = law_tables(law).expand.astype(int)
    nearest = np.abs(speech[:, None] - values).argmin(axis=1)
    return np.concatenate([nearest, np.arange(256)]).astype(np.uint8)


def short_cases() -> dict[str, Case]:
    italian = _clip("italian-male-8k")
    english = _clip("english-female-8k")
    audiobook = _clip("audiobook-16k")
    phrase = italian[3000:4600]
    random = np.random.default_rng(1)

    voice = soxr.resample(audiobook[16000:22000], 16000, 44100)[:15001]
    stereo = np.stack([voice, np.rint(-0.6 * voice).astype(np.int16)], axis=1)
    # The second channel is first a copy of the first, then nearly one, and last its own.
    stereo[5000:, 1] += voice[::-1][5000:] // 16
    stereo[13000:, 1] = voice[:2001]
    hiss = random.normal(0, 20, 12000)
    call = _joined(hiss[:6000], phrase + hiss[:1600], hiss, phrase[:800] + hiss[:800])
    loud_noise = random.integers(-32768, 32768, 400)
    tags = {"title": "Perché no?", "comment": ""}
    fields = struct.pack("<4s4sI2H2I2H", b"WAVE", b"fmt ", 16, 1, 1, 8000, 16000, 2, 16)
    head = b"RIFF" + struct.pack("<I", 848) + fields + b"data" + struct.pack("<I", 800)
    wrapper = pack_wrapper(head, b"iXML\4\0\0\0<a/>", 800)
    two_frames = {"key_interval": 0.2}
    cold = {"key_interval": 0.02, "bitrate": 24}
    quick = audiobook[16000:38000]
    # Two borrow at odd weights: the third from the first, and the fourth from the second.
    other = english[6000:7600]
    borrowers = [phrase, other, -0.37 * phrase + hiss[:1600] / 4, 1.5 * other, 0 * phrase]
    loud = (6.0 * phrase).clip(-32768, 32767)
    rumble = np.convolve(random.normal(0, 9, 16000), 0.9 ** np.arange(60) * np.cos(np.arange(60)))
    room = _joined(rumble[:14000] + 300, audiobook[16000:18000] + rumble[14000:16000] + 300)
    return {
        "8k": (english[4000:16000], 8000, {}),
        "16k": (audiobook[16000:36000], 16000, {}),
        "8k-male": (italian[8000:20000], 8000, {}),
        "non-key-frames": (italian[3000:7500], 8000, {"key_interval": 1.01}),
        "44k-stereo-narrowed": (stereo, 44100, {"bitrate": 32, "band": 6000, "key_interval": 0.1}),
        "silent-channel": (np.stack([0 * phrase, phrase, phrase], axis=1), 8000, {}),
        "dtx": (call, 8000, {"dtx": True, "key_interval": 0.5}),
        "tags": (phrase[:400], 8000, {"tags": tags}),
        "origin": (phrase, 8000, {"origin": (0xFEDCBA9, 0xFEDCBA98765432)}),
        "sized": (phrase, 8000, {}),
        "wav-chunks": (phrase[:400], 8000, {"lossless": True, "tags": {WAV_TAG: wrapper}}),
        "extremes": (_extremes(phrase), 8000, {"bitrate": 48}),
        "lossless": (_joined(phrase, loud_noise, phrase, 0 * phrase), 8000, {"lossless": True}),
        "lossless-8bit": (phrase & ~255, 8000, {"lossless": "8bit"}),
        "lossless-mu": (_octets(phrase, "mu"), 8000, {"lossless": "mu", **two_frames}),
        "lossless-a": (_octets(phrase, "a"), 8000, {"lossless": "a", **two_frames}),
        "6k": (soxr.resample(italian[3000:9000], 8000, 6000), 6000, {}),
        "250hz": (phrase[:700], 250, {}),
        "11k": (soxr.resample(phrase, 8000, 11025), 11025, {}),
        "48k-narrowed": (soxr.resample(audiobook[16000:20000], 16000, 48000), 48000, {}),
        "dtx-16k": (room, 16000, {"dtx": True}),
        "stereo-clipped": (_channels(loud / 2, loud), 8000, {"bitrate": 16}),
        "lossless-stereo": (
            _channels(phrase, 0.81 * phrase + hiss[:1600]),
            8000,
            {"lossless": True},
        ),
        "lossless-5-channels": (_channels(*borrowers), 8000, {"lossless": True}),
        "top-16k": (audiobook[16000:48000], 16000, {"bitrate": 8}),
        "top-12k-core": (audiobook[40000:56000], 16000, {"bitrate": 12, "dtx": True}),
        "top-48k": (audiobook[:72000], 48000, {"bitrate": 24}),  # Sped up, to fill the band.
        "top-44k-stereo": (_channels(quick, 0.7 * quick + quick[::-1] / 8), 44100, {"bitrate": 32}),
        "top-extremes": (_extremes(loud_noise), 32000, {"band": 4000, "bitrate": 32}),
        "late-8k": (english[4000:28000], 8000, {}),
        "late-16k": (audiobook[16000:48000], 16000, {"bitrate": 16}),
        "late-5kbps": (italian[8000:24000], 8000, {"bitrate": 5, "key_interval": 0}),
        "late-extremes": (_extremes(phrase), 8000, {"bitrate": 20}),
        "prnn-prior": (italian[8000:16000], 8000, {"predictor": "prnn:prior=learned", **cold}),
        "elman-prior": (english[4000:12000], 8000, {"predictor": "elman:prior=learned", **cold}),
        "lossless-stereo-mu": (
            np.tile(_octets(phrase[:400], "mu"), (2, 1)).T,
            8000,
            {"lossless": "mu"},
        ),
    }


def long_cases(speech: Path) -> dict[str, Case]:
    """Ten minutes of speech, with a silence in which state could decay into denormals."""
    clips = [read_audio(path, 8000)[0] for path in audio_files([speech])]
    pcm = np.resize(np.concatenate(clips), 600 * 8000)
    pcm = np.insert(pcm, len(pcm) // 2, np.zeros(20 * 8000, np.int16))
    modes = {
        "gru-variable": {"predictor": "gru", "bitrate": 16},
        "prnn-4bit": {"predictor": "prnn", "bits": 4},
        "elman-4bit": {"predictor": "elman", "bits": 4},
        "rls-variable": {"predictor": "rls", "bitrate": 16},
    }
    return {name: (pcm, 8000, {"key_interval": 0, **mode}) for name, mode in modes.items()}
