"""The chain of tied_optima.py, compiled with numba, and a quick test of where it is needed."""

import numpy as np

from sslmc_cli.arrays import Array, Indices
from sslmc_cli.solvers.augmenting import WIDTH
from sslmc_cli.solvers.compiler import kernel
from sslmc_cli.solvers.lanes import load, packed
from sslmc_cli.solvers.matches import Matches
from sslmc_cli.solvers.tied_optima import Options


def trials_that_may_tie(matches: Matches, prices: Array, tolerance: float) -> Indices:
    may_tie = np.empty(len(prices), bool)
    _find_ties(matches, prices, tolerance, np.empty((3, 8 * matches.K), np.int64), may_tie)
    return np.flatnonzero(may_tie)


@kernel
def _find_ties(
    matches: Matches, prices: Array, tolerance: float, space: Indices, may_tie: Array
) -> None:
    """List the moves of one row onto another's column that lose nothing, and look for a circle."""
    K = matches.class_at.shape[1]
    source, target, leaving = space[0], space[1], space[2]
    full = len(source) - 1  # so many moves are taken for a tie
    for t in range(len(may_tie)):
        score, holder, price = matches.scores[t], matches.holder[t], prices[t]
        spare, count, spare_is_done, size = len(score) - 1, 0, False, 1.0
        for j in range(K):
            size += abs(score[holder[j], j]) + price[j]
            leaving[holder[j]] = 0
        for held in range(K):
            row = holder[held]
            if row == spare and spare_is_done:
                continue
            spare_is_done |= row == spare
            enough = score[row, held] - price[held] - tolerance * size
            for part in range(0, K, WIDTH):
                if packed(load(score, (row, part), WIDTH) - load(price, (part,), WIDTH) >= enough):
                    for j in range(part, min(part + WIDTH, K)):
                        is_move = (score[row, j] - price[j] >= enough) & (holder[j] != row)
                        source[count], target[count] = row, holder[j]
                        leaving[row] += is_move
                        count += is_move & (count < full)
        # A move onto a row that cannot move in turn is on no circle.
        before = full
        while count < before:
            before, count = count, 0
            for move in range(before):
                row, onto = source[move], target[move]
                is_open = leaving[onto] > 0
                source[count], target[count] = row, onto
                leaving[row] -= not is_open
                count += is_open
        may_tie[t] = count > 0


def compiled_chain(given: Options, holder: Indices, rng: np.random.Generator) -> None:
    path, seen = np.empty(given.likes.shape[1], np.int64), np.full(len(holder), -1)
    _chain(given, holder, rng.integers(2**64, dtype=np.uint64), path, seen)


@kernel
def _draw(state: np.uint64) -> tuple[np.uint64, float]:
    """The next state of Knuth's MMIX generator, and a uniform number from its good, high bits."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64(state >> np.uint64(32)) * 2.0**-32


@kernel
def _chain(given: Options, holder: Indices, state: np.uint64, path: Indices, seen: Indices) -> None:
    K, walk = given.likes.shape[1], 0
    for group in range(len(given.moves)):
        members = given.members[given.first_member[group] : given.first_member[group + 1]]
        offset = members[0] // K * K
        for _ in range(given.moves[group]):
            state, uniform = _draw(state)
            start = int(uniform * (len(members) + 1))
            if start == len(members):
                continue
            state, shortness = _draw(state)
            first = column = members[start]
            length, walk, row = 0, walk + 1, 0
            while seen[column] != walk:
                path[length], seen[column], row = column, walk, holder[column]
                length += 1
                if given.is_spare[row] or length * (1 - shortness) > 1:
                    column = first
                    break
                state, uniform = _draw(state)
                start, last = given.first_option[row], given.first_option[row + 1] - 1
                option = given.options[start + int(uniform * (last - start))]
                column = given.options[last] if option == column else option
            if column == first and given.likes[row, first - offset]:
                for step in range(length):
                    holder[path[step]], row = row, holder[path[step]]
