"""The chain of tied_optima.py for one trial, as a part of the compiled kernel."""

from typing import NamedTuple, Self

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers import tied_optima
from sslmc_cli.solvers.kernels import part_of_kernel
from sslmc_cli.solvers.simd import load, lowest_bit, packed

WIDTH = 8  # columns at a time, here and in augmenting.py


class Chain(NamedTuple):
    """Its settings, and room for its work."""

    tolerance: float
    moves_per_option: int
    state: Indices  # of the random numbers
    options: Indices  # [row, n]: the columns that it likes as much as its own
    choices: Indices  # [row]: how many
    enough: Array  # [row]: the least score, net of its price, of a column that it likes
    movers: Indices  # the rows that have options
    path: Indices  # [step, (row, column)]
    is_on_path: Array  # [column]

    @classmethod
    def of(cls, K: int, rows: int, tolerance: float, rng: np.random.Generator) -> Self:
        return cls(
            tolerance,
            tied_optima.MOVES_PER_OPTION,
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
    chain: Chain, score: Array, price: Array, holder: Indices, column_of: Indices, labelled: int
) -> bool:
    """Choose anew among the best assignments. False if there is only one, up to spare columns."""
    spare, size, spare_column = len(score) - 1, 1.0, 0
    for row in range(labelled):
        size += abs(score[row, column_of[row]]) + price[column_of[row]]
    movers, slack = 0, chain.tolerance * size
    for row in range(labelled):
        held = column_of[row]
        chain.movers[movers] = row
        movers += _list_options(chain, score, price, holder, row, held, slack) > 0
    if movers and labelled < len(chain.is_on_path):
        while holder[spare_column] != spare:
            spare_column += 1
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
        liked &= ~packed(load(holder, (j,), WIDTH) == row)
        while liked:
            chain.options[row, count] = j + lowest_bit(liked)
            count, liked = count + 1, liked & (liked - np.uint64(1))
    chain.choices[row], chain.enough[row] = count, enough
    return count


@part_of_kernel
def _drop_dead_ends(chain: Chain, holder: Indices, movers: int) -> int:
    """A column is no option if its holder has none. How many rows keep some?"""
    before = movers + 1
    while movers < before:
        before, movers = movers, 0
        for row in chain.movers[:before]:
            kept = 0
            for n in range(chain.choices[row]):
                column = chain.options[row, kept] = chain.options[row, n]
                kept += chain.choices[holder[column]] > 0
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
        row = holder[column]
        path[length, 0], path[length, 1], chain.is_on_path[column] = row, column, True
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
            holder[column] = row
            if row != spare:
                column_of[row] = column
                for n in range(chain.choices[row]):
                    if chain.options[row, n] == column:
                        chain.options[row, n] = left
            column = left


@part_of_kernel
def _uniform(state: Indices) -> float:
    """From the high bits of Knuth's MMIX generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(np.int64(state[0] >> np.uint64(32))) * 2.0**-32
