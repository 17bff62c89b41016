"""A weights file: the design, and the network's arrays."""

import hashlib
import json
import math
from types import SimpleNamespace

import numpy as np

from .container import Reader, expect


def read_model(folder, name):
    data = (folder / f"{name}.model").read_bytes()
    expect(hashlib.sha256(data).hexdigest().startswith(name), "the weights that the header names")
    title, line, _ = data.split(b"\n", 2)
    expect(title in (b"ADNN model 1", b"ADNN model 2"), "a weights file")
    implied = {"delay": 0, "pitch_stride": 1, "precision": 64, "taper": 1.0}
    design = SimpleNamespace(**implied | json.loads(line))
    front = design.front
    hidden = design.hidden
    shapes = {
        "W_front": (56, front),
        "b_front": (front,),
        "W_drive": (front, 3 * hidden),
        "b_drive": (3 * hidden,),
        "W_recurrent": (hidden, 3 * hidden),
        "W_front_mix": (front, 16),
        "W_hidden_mix": (hidden, 16),
        "b_mix": (16,),
        "front_out": (2, front),
        "hidden_out": (2, hidden),
        "b_out": (2,),
    }
    reader = Reader(data)
    reader.take(len(title) + len(line) + 2)
    arrays = {}
    for array, shape in shapes.items():
        whole = np.frombuffer(reader.take(2 * math.prod(shape)), "<i2").reshape(shape)
        is_matrix = array.startswith("W_")
        arrays[array] = whole.astype(np.int32) if is_matrix else whole / np.float32(2048)
    reader.crc(0)
    return SimpleNamespace(design=design, **arrays)
