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

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.compiler import part_of_kernel
from sslmc_cli.solvers.simd import load, lowest_bit, minimum, packed, repeated

WIDTH = 8  # columns at a time
MOVES_PER_OPTION = 8
UNLABELLED = 1 << 20  # marks a class without a label, among the holders of the columns
MMIX_MULTIPLIER, MMIX_INCREMENT = 6364136223846793005, 1442695040888963407


class Chain(NamedTuple):
    """The Markov chain's data: views of the solver's arrays, settings, and working arrays."""

    scores: Array  # [trial, row, column]; the classes without a label share the last row
    prices: Array  # [trial, column]
    holder: Indices  # [trial, column]
    column_of: Indices  # [trial, class]
    tolerance: float
    moves_per_option: int
    state: Indices  # of the random number generator
    options: Indices  # [row, n]: the columns that it likes as much as the one that it holds
    choices: Indices  # [row]: how many options it has
    enough: Array  # [row]: the least score, net of its price, of a column that it likes
    movers: Indices  # the rows that have options
    path: Indices  # [step, (holder, column)]
    is_on_path: Array  # [column]

    @classmethod
    def of(cls, matches: Any, tolerance: float, rng: np.random.Generator) -> Self:
        """Build a chain on the arrays of the solver's Assignments, which it changes in place."""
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
def list_movers(chain: Chain, trial: int) -> int:
    """List the labelled classes that may hold another column in a tied best assignment.

    They go to chain.movers, and their other columns to chain.options. Return how many there are.
    """
    unlabelled_row, score_size, unlabelled_column = len(chain.is_on_path), 1.0, -1
    for row in range(unlabelled_row):
        held = chain.column_of[trial, row]
        if chain.holder[trial, held] < UNLABELLED:
            score_size += abs(chain.scores[trial, row, held]) + chain.prices[trial, held]
    movers, slack = 0, chain.tolerance * score_size
    for row in range(unlabelled_row):
        held = chain.column_of[trial, row]
        if chain.holder[trial, held] < UNLABELLED:
            chain.movers[movers] = row
            movers += _list_options(chain, trial, row, held, slack) > 0
        else:
            unlabelled_column = held
    if movers and unlabelled_column >= 0:
        _list_options(chain, trial, unlabelled_row, unlabelled_column, slack)
        chain.movers[movers] = unlabelled_row
        movers += 1
    movers = _drop_dead_ends(chain, trial, movers)
    if movers and chain.movers[movers - 1] == unlabelled_row:
        return movers - 1
    return movers


@part_of_kernel
def reshuffle(chain: Chain, trial: int, movers: int) -> None:
    """Run the Markov chain to pick one of a trial's tied best assignments at random.

    movers is the count that list_movers returned for this trial.
    """
    options = 0
    for place in range(movers):
        options += chain.choices[chain.movers[place]] + 1
    for _ in range(chain.moves_per_option * options):
        start = int(_uniform(chain.state) * (movers + 1))
        if start < movers:
            _move(chain, trial, chain.movers[start])


@part_of_kernel
def _list_options(chain: Chain, trial: int, row: int, held: int, slack: float) -> int:
    """List the other columns that a row likes as much as the one it holds, and return the count.

    A row likes a column by its score minus its price. Differences within slack are ties.
    """
    count, enough = 0, chain.scores[trial, row, held] - chain.prices[trial, held] - slack
    unlabelled_row = repeated(np.uint32(len(chain.is_on_path)), WIDTH)
    for j in range(0, chain.prices.shape[1], WIDTH):
        net = load(chain.scores, (trial, row, j), WIDTH) - load(chain.prices, (trial, j), WIDTH)
        is_held = minimum(load(chain.holder, (trial, j), WIDTH), unlabelled_row) == row
        liked = packed(net >= enough) & ~packed(is_held)
        while liked:
            chain.options[row, count] = j + lowest_bit(liked)
            count, liked = count + 1, liked & (liked - np.uint64(1))
    chain.choices[row], chain.enough[row] = count, enough
    return count


@part_of_kernel
def _drop_dead_ends(chain: Chain, trial: int, movers: int) -> int:
    """Drop the options whose holder cannot move, and return how many rows still have options."""
    before, unlabelled_row = movers + 1, len(chain.is_on_path)
    while movers < before:
        before, movers = movers, 0
        for place in range(before):
            row, kept = chain.movers[place], 0
            for n in range(chain.choices[row]):
                column = chain.options[row, kept] = chain.options[row, n]
                kept += chain.choices[min(chain.holder[trial, column], unlabelled_row)] > 0
            chain.choices[row], chain.movers[movers] = kept, row
            movers += kept > 0
    return movers


@part_of_kernel
def _move(chain: Chain, trial: int, row: int) -> None:
    """Make one move of the chain: pass columns round a random cycle that starts at this row.

    If the walk does not close into a cycle, the assignment stays as it is.
    """
    unlabelled_row, path = len(chain.is_on_path), chain.path
    longest = 1 / (1 - _uniform(chain.state))
    first = column = chain.column_of[trial, row]
    length = 0
    while not chain.is_on_path[column]:
        holder = chain.holder[trial, column]
        path[length, 0], path[length, 1], chain.is_on_path[column] = holder, column, True
        row, length = min(holder, unlabelled_row), length + 1
        if row == unlabelled_row or length > longest:
            column = first
        else:
            column = chain.options[row, int(_uniform(chain.state) * chain.choices[row])]
    likes_first = chain.scores[trial, row, first] - chain.prices[trial, first] >= chain.enough[row]
    closes = likes_first & (column == first)
    for step in range(length - 1, -1, -1):
        row, vacated = path[step, 0], path[step, 1]
        chain.is_on_path[vacated] = False
        if closes:
            chain.holder[trial, column] = row
            chain.column_of[trial, row & (UNLABELLED - 1)] = column
            if row < UNLABELLED:
                for n in range(chain.choices[row]):
                    if chain.options[row, n] == column:
                        chain.options[row, n] = vacated
            column = vacated


@part_of_kernel
def _uniform(state: Indices) -> float:
    """Draw a number in [0, 1) from the high bits of Knuth's MMIX generator, and advance state."""
    state[0] = state[0] * np.uint64(MMIX_MULTIPLIER) + np.uint64(MMIX_INCREMENT)
    return float(np.int64(state[0] >> np.uint64(32))) * 2.0**-32
