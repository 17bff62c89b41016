"""Judges weights as a user would: by the real bytes and the decoded audio of held-aside speech."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from adpcm_nn.errors import CodecError
from adpcm_nn.evaluation import measures
from adpcm_nn.evaluation.excerpts import most_speech
from adpcm_nn.predictors.gru.model import Model
from adpcm_nn.predictors.gru.predictor import Gru
from adpcm_nn.streams.decoder import decode
from adpcm_nn.streams.encoder import encode
from adpcm_nn.training.recordings import Recording

#: Low enough that no measure is near its ceiling.
BITS_PER_SAMPLE = 1.5
#: Enough to show a change of 0.1 dB, and little enough to judge after every round.
MOST_SAMPLES, CLIP_S = 1_000_000, 8
SHORTEST_CLIP_S = 0.25
DB_PER_BIT = 6.02


class Score(NamedTuple):
    kbps: float
    segsnr_db: float
    pesq: float | None
    #: The segSNR at exactly the bitrate asked for, so that spending more is no way to win.
    merit_db: float


class Validation:
    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.samplerate = 16000 if median(each.samplerate for each in recordings) >= 16000 else 8000
        self.kbps = BITS_PER_SAMPLE * self.samplerate / 1000
        pieces = [
            each._replace(pcm=piece)
            for each in recordings
            for piece in np.array_split(each.pcm, max(int(each.seconds / CLIP_S / 2), 1))
            if len(piece) >= SHORTEST_CLIP_S * each.samplerate and piece.min() < piece.max()
        ]
        if not pieces:
            raise CodecError("there is too little speech to hold some aside; ten minutes is good")
        total_s = sum(min(each.seconds, CLIP_S) for each in pieces)
        self._clips = []
        for each in pieces[:: math.ceil(total_s * self.samplerate / MOST_SAMPLES)]:
            speech = each.pcm[most_speech(each.pcm, each.samplerate, CLIP_S)]
            self._clips.append(measures.resampled(speech, each.samplerate, self.samplerate))

    def judge(self, model: Model) -> Score:
        """Each clip counts by its length, since the figures of short ones are erratic."""
        predictor, rate = Gru(model=model), self.samplerate
        lengths = [len(pcm) for pcm in self._clips]
        size, segsnrs_db, pesqs, rated_lengths = 0, [], [], []
        for pcm in self._clips:
            data = encode(pcm, rate, predictor=predictor, bitrate=self.kbps, threads=1)
            decoded, _ = decode(data, model=predictor, threads=1)
            size += len(data)
            segsnrs_db.append(measures.segsnr_db(pcm, decoded, rate))
            if measures.pesq.installed() and (score := measures.pesq(pcm, decoded, rate)):
                pesqs.append(score)
                rated_lengths.append(len(pcm))
        bits_per_sample = 8 * size / sum(lengths)
        segsnr_db = fmean(segsnrs_db, lengths)
        return Score(
            kbps=bits_per_sample * rate / 1000,
            segsnr_db=segsnr_db,
            pesq=fmean(pesqs, rated_lengths) if pesqs else None,
            merit_db=segsnr_db - DB_PER_BIT * (bits_per_sample - BITS_PER_SAMPLE),
        )
