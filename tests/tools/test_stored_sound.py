"""What golden streams mean beyond their exact samples: the noise in pauses, and the whole band."""

import numpy as np
import pytest

import adpcm_nn
import golden
from adpcm_nn.evaluation.measures import snr_db


def opened(name):
    data = (golden.FOLDER / f"{name}.adnn").read_bytes()
    return *golden.scanned(data), adpcm_nn.decode(data, enhance=False)[0]


def band_levels_db(powers):
    return 10 * np.log10([band.mean() for band in np.array_split(powers, 8)])


def test_the_noise_in_a_stored_pause_has_the_level_and_spectrum_that_the_format_gives_it():
    _, (frame,), _, pcm = opened("v2-dtx-16k")
    ((start, stop, noise),) = frame.tracks[0].layout.pauses
    polynomial = np.ones(1)
    for byte in noise[3:]:
        polynomial = np.append(polynomial, 0)
        polynomial += np.sin((byte - 128) * np.pi / 257) * polynomial[::-1]
    pause = pcm[start:stop]
    wanted = 1 / np.abs(np.fft.rfft(polynomial, len(pause))) ** 2
    wanted *= (32768 * 10 ** (-noise[0] / 20)) ** 2 / wanted.mean()
    heard = np.abs(np.fft.rfft(pause - pause.mean())) ** 2 / len(pause)
    assert np.ptp(band_levels_db(wanted)) > 15
    assert band_levels_db(heard) == pytest.approx(band_levels_db(wanted), abs=1)
    assert pause.mean() == pytest.approx(int.from_bytes(noise[1:3], "little", signed=True), abs=1)


@pytest.mark.parametrize("name", ["v2-44k-stereo-narrowed", "v2-48k-narrowed"])
def test_a_narrowed_stream_comes_back_at_its_own_level_and_time(name):
    header, frames, length, pcm = opened(name)
    coded = golden.coded_samples(header, frames)
    # An ideal resampler, over two whole seconds.
    spectrum = np.fft.rfft(coded, 2 * header.coded_rate, axis=0) / header.coded_rate
    ideal = np.fft.irfft(spectrum, 2 * header.samplerate, axis=0)[:length] * header.samplerate
    assert len(pcm) == length and snr_db(ideal.ravel(), pcm.ravel()) > 35


@pytest.mark.parametrize("name", ["v2-top-16k", "v2-top-48k"])
def test_a_stored_top_has_the_bands_and_levels_that_the_format_gives_it(name):
    header, frames, _, pcm = opened(name)
    levels = np.concatenate(golden.top_levels(header, frames))
    wanted = 10 * np.log10(np.where(levels, 10 ** ((4 * levels - 12) / 10), 0).mean(axis=0))
    edges = np.geomspace(0.475 * header.coded_rate, header.samplerate / 2, len(wanted) + 1)
    powers = 2 * np.abs(np.fft.rfft(pcm) / len(pcm)) ** 2
    starts = np.ceil(edges[:-1] * len(pcm) / header.samplerate).astype(int)
    heard = 10 * np.log10(np.add.reduceat(powers, starts))
    # The noise swells with the speech, which spreads a little of it into a far quieter band.
    clear = wanted > wanted.max() - 20
    assert clear.sum() >= 4 and heard[clear] == pytest.approx(wanted[clear], abs=2)
