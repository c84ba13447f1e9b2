"""Random numbers that depend on a row's position alone, and so not on blocks or threads."""

import numpy as np

from regdiag.numerics.arrays import Floats, Ints


def uniform_at(positions: Ints, seed: int) -> Floats:
    """Draws number `positions` of the SplitMix64 stream (Steele, Lea and Flood 2014) for `seed`, in [0, 1)."""
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64) if seed else np.zeros(1, np.uint64)
    state = start + (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((state ^ (state >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53)
