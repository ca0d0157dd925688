"""A uniform choice among tied best assignments, for any K, by a Markov chain.

Given prices that prove one assignment best, the best ones are exactly those in which every row has
a column that it likes most. Counting them is intractable, and noise on the scores favours some.
So the chain passes columns round. It starts at a random column, whose row takes another of its
options at random; the row that loses that one does the same; and so on. The walk ends at the first
column, at a class without a label, or after a random number of steps. If the last row can take the
first column, all move on. A move is as likely as its reverse, so the chain's limit is uniform.
"""

from typing import NamedTuple, Self

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.compiler import part_of_kernel
from sslmc_cli.solvers.simd import load, lowest_bit, minimum, packed, repeated

WIDTH = 8  # columns at a time
MOVES_PER_OPTION = 8
UNLABELLED = 1 << 20  # marks a class without a label, among the holders of the columns


class Chain(NamedTuple):
    """Its settings, and room for its work."""

    tolerance: float
    moves_per_option: int
    state: Indices  # of the random numbers
    options: Indices  # [row, n]: the columns that it likes as much as its own
    choices: Indices  # [row]: how many
    enough: Array  # [row]: the least score, net of its price, of a column that it likes
    movers: Indices  # the rows that have options
    path: Indices  # [step, (holder, column)]
    is_on_path: Array  # [column]

    @classmethod
    def of(cls, K: int, tolerance: float, rng: np.random.Generator) -> Self:
        rows = K + 1  # the classes without a label share the last
        return cls(
            tolerance,
            MOVES_PER_OPTION,
            state=rng.integers(2**64, size=1, dtype=np.uint64),
            options=np.empty((rows, K), np.uint16),
            choices=np.empty(rows, np.int64),
            enough=np.empty(rows),
            movers=np.empty(rows, np.int64),
            path=np.empty((K, 2), np.int64),
            is_on_path=np.zeros(K, bool),
        )


@part_of_kernel
def reshuffle(
    chain: Chain, score: Array, price: Array, holder: Indices, column_of: Indices
) -> bool:
    """Choose anew among the best assignments. False if only classes without a label can move."""
    spare, size, spare_column = len(column_of), 1.0, -1
    for row, held in enumerate(column_of):
        if holder[held] < UNLABELLED:
            size += abs(score[row, held]) + price[held]
    movers, slack = 0, chain.tolerance * size
    for row, held in enumerate(column_of):
        if holder[held] < UNLABELLED:
            chain.movers[movers] = row
            movers += _list_options(chain, score, price, holder, row, held, slack) > 0
        else:
            spare_column = held
    if movers and spare_column >= 0:
        _list_options(chain, score, price, holder, spare, spare_column, slack)
        chain.movers[movers] = spare
        movers += 1
    movers = _drop_dead_ends(chain, holder, movers)
    if movers and chain.movers[movers - 1] == spare:
        movers -= 1

    options = 0
    for row in chain.movers[:movers]:
        options += chain.choices[row] + 1
    for _ in range(chain.moves_per_option * options):
        start = int(_uniform(chain.state) * (movers + 1))
        if start < movers:
            _move(chain, score, price, holder, column_of, chain.movers[start])
    return movers > 0


@part_of_kernel
def _list_options(
    chain: Chain, score: Array, price: Array, holder: Indices, row: int, held: int, slack: float
) -> int:
    count, enough = 0, score[row, held] - price[held] - slack
    for j in range(0, len(price), WIDTH):
        liked = packed(load(score, (row, j), WIDTH) - load(price, (j,), WIDTH) >= enough)
        rows = minimum(load(holder, (j,), WIDTH), repeated(np.uint32(len(score) - 1), WIDTH))
        liked &= ~packed(rows == row)
        while liked:
            chain.options[row, count] = j + lowest_bit(liked)
            count, liked = count + 1, liked & (liked - np.uint64(1))
    chain.choices[row], chain.enough[row] = count, enough
    return count


@part_of_kernel
def _drop_dead_ends(chain: Chain, holder: Indices, movers: int) -> int:
    """A column is no option if its holder has none. How many rows keep some?"""
    before, spare = movers + 1, len(chain.is_on_path)
    while movers < before:
        before, movers = movers, 0
        for row in chain.movers[:before]:
            kept = 0
            for n in range(chain.choices[row]):
                column = chain.options[row, kept] = chain.options[row, n]
                kept += chain.choices[min(holder[column], spare)] > 0
            chain.choices[row], chain.movers[movers] = kept, row
            movers += kept > 0
    return movers


@part_of_kernel
def _move(
    chain: Chain, score: Array, price: Array, holder: Indices, column_of: Indices, row: int
) -> None:
    spare, path, longest = len(score) - 1, chain.path, 1 / (1 - _uniform(chain.state))
    first = column = column_of[row]
    length = 0
    while not chain.is_on_path[column]:
        row = min(holder[column], spare)
        path[length, 0], path[length, 1], chain.is_on_path[column] = holder[column], column, True
        length += 1
        if row == spare or length > longest:
            column = first
        else:
            column = chain.options[row, int(_uniform(chain.state) * chain.choices[row])]
    closes = column == first and score[row, first] - price[first] >= chain.enough[row]
    for step in range(length - 1, -1, -1):
        row, left = path[step, 0], path[step, 1]
        chain.is_on_path[left] = False
        if closes:
            holder[column], column_of[row & (UNLABELLED - 1)] = row, column
            if row < UNLABELLED:
                for n in range(chain.choices[row]):
                    if chain.options[row, n] == column:
                        chain.options[row, n] = left
            column = left


@part_of_kernel
def _uniform(state: Indices) -> float:
    """From the high bits of Knuth's MMIX generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(np.int64(state[0] >> np.uint64(32))) * 2.0**-32
