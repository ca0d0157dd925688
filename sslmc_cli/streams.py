"""Named random streams within a block, so that using one never changes another."""

from zlib import crc32

import numpy as np

# These keep their released numbers. The first two are never used together.
NUMBERS = {"fit": 0, "regions": 0, "pcssl": 1, "voting": 2}


def stream(block: np.random.Generator, name: str) -> np.random.Generator:
    seed = block.bit_generator.seed_seq
    assert isinstance(seed, np.random.SeedSequence)
    key = (*seed.spawn_key, NUMBERS.get(name, len(NUMBERS) + crc32(name.encode())))
    child = np.random.SeedSequence(seed.entropy, spawn_key=key)
    return np.random.Generator(np.random.SFC64(child))
