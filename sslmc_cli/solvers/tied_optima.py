"""A uniform choice among tied best assignments, for any K, by a Markov chain.

Given prices that prove one assignment best, the best ones are exactly those in which every row has
a column that it likes most. Counting them is intractable, and noise on the scores favours some.
So the chain passes columns round. It starts at a random column, whose row takes another of its
options at random; the row that loses that one does the same; and so on. The walk ends at the first
column, at a class without a label, or after a random number of steps. If the last row can take the
first column, all move on. A move is as likely as its reverse, so the chain's limit is uniform.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.compiler import part_of_kernel
from sslmc_cli.solvers.simd import load, lowest_bit, minimum, packed, repeated

WIDTH = 8  # columns at a time
MOVES_PER_OPTION = 8
UNLABELLED = 1 << 20  # marks a class without a label, among the holders of the columns


class Chain(NamedTuple):
    """The solver's own arrays, with their axes; the chain's settings; and room for its work."""

    scores: Array  # [trial, row, column]; the classes without a label share the last row
    prices: Array  # [trial, column]
    holder: Indices  # [trial, column]
    column_of: Indices  # [trial, class]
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
    def of(cls, matches: Any, tolerance: float, rng: np.random.Generator) -> Self:
        K, columns = matches.K, matches.columns
        return cls(
            matches.scores.reshape(-1, K + 1, columns),
            matches.prices.reshape(-1, columns),
            matches.holder.reshape(-1, columns),
            matches.column_of.reshape(-1, columns),
            tolerance,
            MOVES_PER_OPTION,
            state=rng.integers(2**64, size=1, dtype=np.uint64),
            options=np.empty((K + 1, K), np.uint16),
            choices=np.empty(K + 1, np.int64),
            enough=np.empty(K + 1),
            movers=np.empty(K + 1, np.int64),
            path=np.empty((K, 2), np.int64),
            is_on_path=np.zeros(K, bool),
        )


@part_of_kernel
def list_movers(chain: Chain, t: int) -> int:
    """How many classes with a label have another column in another best assignment of trial t."""
    spare, size, spare_column = len(chain.is_on_path), 1.0, -1
    for row in range(spare):
        held = chain.column_of[t, row]
        if chain.holder[t, held] < UNLABELLED:
            size += abs(chain.scores[t, row, held]) + chain.prices[t, held]
    movers, slack = 0, chain.tolerance * size
    for row in range(spare):
        held = chain.column_of[t, row]
        if chain.holder[t, held] < UNLABELLED:
            chain.movers[movers] = row
            movers += _list_options(chain, t, row, held, slack) > 0
        else:
            spare_column = held
    if movers and spare_column >= 0:
        _list_options(chain, t, spare, spare_column, slack)
        chain.movers[movers] = spare
        movers += 1
    movers = _drop_dead_ends(chain, t, movers)
    return movers - 1 if movers and chain.movers[movers - 1] == spare else movers


@part_of_kernel
def reshuffle(chain: Chain, t: int, movers: int) -> None:
    """Choose anew among the best assignments, once their movers are listed."""
    options = 0
    for place in range(movers):
        options += chain.choices[chain.movers[place]] + 1
    for _ in range(chain.moves_per_option * options):
        start = int(_uniform(chain.state) * (movers + 1))
        if start < movers:
            _move(chain, t, chain.movers[start])


@part_of_kernel
def _list_options(chain: Chain, t: int, row: int, held: int, slack: float) -> int:
    count, enough = 0, chain.scores[t, row, held] - chain.prices[t, held] - slack
    spare = repeated(np.uint32(len(chain.is_on_path)), WIDTH)
    for j in range(0, chain.prices.shape[1], WIDTH):
        net = load(chain.scores, (t, row, j), WIDTH) - load(chain.prices, (t, j), WIDTH)
        is_own = minimum(load(chain.holder, (t, j), WIDTH), spare) == row
        liked = packed(net >= enough) & ~packed(is_own)
        while liked:
            chain.options[row, count] = j + lowest_bit(liked)
            count, liked = count + 1, liked & (liked - np.uint64(1))
    chain.choices[row], chain.enough[row] = count, enough
    return count


@part_of_kernel
def _drop_dead_ends(chain: Chain, t: int, movers: int) -> int:
    """A column is no option if its holder has none. How many rows keep some?"""
    before, spare = movers + 1, len(chain.is_on_path)
    while movers < before:
        before, movers = movers, 0
        for place in range(before):
            row, kept = chain.movers[place], 0
            for n in range(chain.choices[row]):
                column = chain.options[row, kept] = chain.options[row, n]
                kept += chain.choices[min(chain.holder[t, column], spare)] > 0
            chain.choices[row], chain.movers[movers] = kept, row
            movers += kept > 0
    return movers


@part_of_kernel
def _move(chain: Chain, t: int, row: int) -> None:
    spare, path, longest = len(chain.is_on_path), chain.path, 1 / (1 - _uniform(chain.state))
    first = column = chain.column_of[t, row]
    length = 0
    while not chain.is_on_path[column]:
        holder = chain.holder[t, column]
        path[length, 0], path[length, 1], chain.is_on_path[column] = holder, column, True
        row, length = min(holder, spare), length + 1
        if row == spare or length > longest:
            column = first
        else:
            column = chain.options[row, int(_uniform(chain.state) * chain.choices[row])]
    likes_first = chain.scores[t, row, first] - chain.prices[t, first] >= chain.enough[row]
    closes = likes_first & (column == first)
    for step in range(length - 1, -1, -1):
        row, left = path[step, 0], path[step, 1]
        chain.is_on_path[left] = False
        if closes:
            chain.holder[t, column], chain.column_of[t, row & (UNLABELLED - 1)] = row, column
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
