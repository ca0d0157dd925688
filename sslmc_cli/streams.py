"""Named random streams within a block, so that using one never changes another."""

from hashlib import sha256
from zlib import crc32

import numpy as np

# These keep their released numbers. The first two are never used together.
NUMBERS = {"fit": 0, "regions": 0, "pcssl": 1, "voting": 2}


def block_stream(seed: int, stream_key: str, number: int) -> np.random.Generator:
    """That of a block, which is its own on any worker."""
    key = int(sha256(stream_key.encode()).hexdigest()[:16], 16), number
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def stream(block: np.random.Generator, name: str) -> np.random.Generator:
    seed = block.bit_generator.seed_seq
    assert isinstance(seed, np.random.SeedSequence)
    key = (*seed.spawn_key, NUMBERS.get(name, len(NUMBERS) + crc32(name.encode())))
    child = np.random.SeedSequence(seed.entropy, spawn_key=key)
    return np.random.Generator(np.random.SFC64(child))
