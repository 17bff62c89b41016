"""A trained model for `gru`: its weights, sizes and constants, and the file that holds them."""

import hashlib
import json
import math
import os
import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adpcm_nn.errors import FormatError
from adpcm_nn.predictors.gru.features import CANDIDATES, INPUTS
from adpcm_nn.predictors.gru.long_term import LONGEST_DELAY
from adpcm_nn.predictors.gru.network import LARGEST, ONE

MAGIC, FIRST_MAGIC = b"ADNN model 2\n", b"ADNN model 1\n"
#: What a file of the first kind leaves out of its design. Release 2.0 reads no other kind.
FIRST_DESIGN: dict[str, float] = {"delay": 0, "pitch_stride": 1, "precision": 64, "taper": 1.0}
MOST_FILE_BYTES = 1 << 21
HASH_BYTES = 4
#: Every model that a release has coded with stays here for ever, named by its hash.
SHIPPED = Path(__file__).with_name("weights")
#: The default is small, and trained for low variable rates. The precise one is the larger.
DEFAULT_MODEL = "45514174"
PRECISE_MODEL = "8c4762ee"

#: Whole numbers in a design, with the values that each may take.
SIZES = {
    "front": range(8, 129, 8),
    "hidden": range(8, 129, 8),
    "slow_taps": range(2, 49, 2),
    "medium_taps": range(2, 49),
    "fast_taps": range(2, 49),
    "delay": range(LONGEST_DELAY + 1),
    "pitch_stride": range(1, 17),
    "precision": range(32, 65, 32),
}
#: The other numbers in a design, with their limits.
CONSTANTS = {
    **dict.fromkeys(("slow_forgetting", "medium_forgetting", "fast_forgetting"), (0.5, 1.0)),
    "pitch_decay": (0.5, 0.9999),
    **dict.fromkeys(("scale_share", "envelope_share", "hidden_share"), (1e-3, 10.0)),
    "uncertainty": (1e-4, 100.0),
    "taper": (0.5, 1.0),
    "agreement_rate": (1e-3, 1.0),
    "emphasis": (0.0, 1.0),
}


def weight_shapes(design: dict[str, float]) -> dict[str, tuple[int, ...]]:
    """Each array of weights, in the order of the file."""
    front, hidden = int(design["front"]), int(design["hidden"])
    return {
        "front": (INPUTS, front),
        "front_bias": (front,),
        "drive": (front, 3 * hidden),
        "drive_bias": (3 * hidden,),
        "recurrent": (hidden, 3 * hidden),
        "front_mix": (front, CANDIDATES),
        "hidden_mix": (hidden, CANDIDATES),
        "mix_bias": (CANDIDATES,),
        "front_out": (2, front),
        "hidden_out": (2, hidden),
        "out_bias": (2,),
    }


@dataclass(frozen=True)
class Model:
    """The bytes of a weights file. Raises FormatError if they are anything else."""

    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        self.unpack()

    @classmethod
    def pack(cls, design: dict[str, float], weights: dict[str, NDArray[np.float32]]) -> Model:
        """The model with its weights rounded to the network's fixed point."""
        values = np.concatenate([weights[name].ravel() for name in weight_shapes(design)])
        fixed = np.round(values.clip(-LARGEST, LARGEST) * ONE).astype("<i2")
        magic = FIRST_MAGIC if FIRST_DESIGN.items() <= design.items() else MAGIC
        told = {k: v for k, v in design.items() if magic == MAGIC or k not in FIRST_DESIGN}
        body = magic + json.dumps(told, sort_keys=True).encode() + b"\n" + fixed.tobytes()
        return cls(body + zlib.crc32(body).to_bytes(4, "little"))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Model:
        with open(path, "rb") as file:
            data = file.read(MOST_FILE_BYTES)
        try:
            return cls(data)
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from None

    @property
    def hash(self) -> bytes:
        return hashlib.sha256(self.data).digest()[:HASH_BYTES]

    def unpack(self) -> tuple[dict[str, float], dict[str, NDArray[np.float32]]]:
        """The design and the weights."""
        body, checksum = self.data[:-4], self.data[-4:]
        if not body.startswith((MAGIC, FIRST_MAGIC)):
            raise FormatError("not a weights file from adpcm-nn train")
        if zlib.crc32(body) != int.from_bytes(checksum, "little"):
            raise FormatError("the weights file is damaged")
        text, _, packed = body[len(MAGIC) :].partition(b"\n")
        design = _checked_design(text, FIRST_DESIGN if body.startswith(FIRST_MAGIC) else {})
        shapes = weight_shapes(design)
        ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
        if len(packed) != 2 * ends[-1]:
            raise FormatError("the weights do not fit the model's sizes")
        arrays = np.split(
            np.frombuffer(packed, "<i2").astype(np.float32) / np.float32(ONE), ends[:-1]
        )
        return design, {
            name: a.reshape(shapes[name]) for name, a in zip(shapes, arrays, strict=True)
        }


def _checked_design(text: bytes, implied: dict[str, float]) -> dict[str, float]:
    try:
        given = json.loads(text) | implied
        design: dict[str, float] = {name: int(given[name]) for name in SIZES}
        design |= {name: float(given[name]) for name in CONSTANTS}
    except ValueError, TypeError, KeyError, OverflowError, RecursionError:
        raise FormatError("the model's design is unreadable") from None
    wrong = [name for name, allowed in SIZES.items() if design[name] not in allowed]
    wrong += [name for name, (low, high) in CONSTANTS.items() if not low <= design[name] <= high]
    if wrong:
        raise FormatError(f"the model's {wrong[0]} is out of range: {design[wrong[0]]}")
    return design


@cache
def shipped_model(name: str = DEFAULT_MODEL) -> Model:
    return Model.read(SHIPPED / f"{name}.model")
