"""Named random streams within a block, so that using one never changes another."""

from hashlib import sha256
from zlib import crc32

import numpy as np

# Stored results depend on these numbers. "fit" and "regions" are never used together.
FIXED_STREAM_NUMBERS = {"fit": 0, "regions": 0, "pcssl": 1, "voting": 2}


def block_stream(seed: int, stream_key: str, number: int) -> np.random.Generator:
    """Return the random generator of the block of trials with this number.

    It depends only on the arguments, so a block gives the same draws on any worker.
    """
    hashed_key = int(sha256(stream_key.encode()).hexdigest()[:16], 16)  # 64 bits
    key = hashed_key, number
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def stream(block: np.random.Generator, name: str) -> np.random.Generator:
    """Return a new generator for the named purpose, derived from a block's seed.

    What has been drawn from the block's generator, or under other names, does not affect it.
    """
    seed = block.bit_generator.seed_seq
    assert isinstance(seed, np.random.SeedSequence)
    hashed_name = len(FIXED_STREAM_NUMBERS) + crc32(name.encode())
    key = (*seed.spawn_key, FIXED_STREAM_NUMBERS.get(name, hashed_name))
    child = np.random.SeedSequence(seed.entropy, spawn_key=key)
    return np.random.Generator(np.random.SFC64(child))
