"""Random numbers that depend on a row's position alone, and so not on blocks or threads."""

import numpy as np
from numpy.typing import NDArray

from regdiag.numerics.arrays import Floats, Ints


def uniform_at(positions: Ints, seed: int) -> Floats:
    """Draws number `positions` of the SplitMix64 stream (Steele, Lea and Flood 2014) for `seed`, in [0, 1)."""
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64) if seed else np.zeros(1, np.uint64)
    state = positions.astype(np.uint64)
    state += np.uint64(1)
    state *= np.uint64(0x9E3779B97F4A7C15)
    state += start
    return np.asarray((mixed(state) >> np.uint64(11)).view(np.int64) * 2.0**-53)  # signed ones convert more quickly


def mixed(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser, in place. It is one to one."""
    state ^= state >> np.uint64(30)
    state *= np.uint64(0xBF58476D1CE4E5B9)
    state ^= state >> np.uint64(27)
    state *= np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return state
