"""Packs weights into GGUF's blocks. The gguf package reads Q4_K, but cannot write it."""

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantisation
from numpy.typing import NDArray

Weights = NDArray[np.float32]
Bytes = NDArray[np.uint8]


def quantise(values: Weights, kind: Quantisation) -> NDArray[np.generic]:
    if kind != Quantisation.Q4_K:
        return gguf.quantize(values, kind)
    # Row by row would be slow, and all at once needs several copies of the tensor.
    return np.vstack([_q4_k(values[at : at + 64]) for at in range(0, len(values), 64)])


def _q4_k(rows: Weights) -> Bytes:
    """A block has eight groups of 32 weights. Each weight is `step * level - depth`."""
    groups = rows.reshape(-1, 8, 32)
    depth = np.maximum(-groups.min(axis=-1), 0)
    step_unit, steps, step = _in_six_bits((groups.max(axis=-1) + depth) / 15)
    depth_unit, depths, depth = _in_six_bits(depth)
    levels = _multiples(groups + depth[..., None], step[..., None], 15)
    fields = [
        step_unit,
        depth_unit,
        # The last four of each are split: their top two bits ride on the first four.
        steps[:, :4] | (steps[:, 4:] >> 4 << 6),
        depths[:, :4] | (depths[:, 4:] >> 4 << 6),
        (steps[:, 4:] & 15) | (depths[:, 4:] << 4),
        (levels[:, 0::2] | (levels[:, 1::2] << 4)).reshape(len(groups), -1),
    ]
    return np.hstack(fields).reshape(len(rows), -1)


def _in_six_bits(values: Weights) -> tuple[Bytes, Bytes, Weights]:
    """Each row's unit as it is stored, its multiples of that, and what they come to."""
    stored = (values.max(axis=-1, keepdims=True) / 63).astype("<f2")
    unit = stored.astype(np.float32)
    multiples = _multiples(values, unit, 63)
    return stored.view(np.uint8), multiples, multiples * unit


def _multiples(values: Weights, unit: Weights, most: int) -> Bytes:
    nearest: Weights = np.rint(values / np.where(unit > 0, unit, np.inf))
    return nearest.clip(0, most).astype(np.uint8)
