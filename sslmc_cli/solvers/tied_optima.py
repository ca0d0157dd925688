"""A uniform choice among tied best assignments, for any K, by a Markov chain.

Given prices that prove one assignment best, the best ones are exactly those in which every row has
a column that it likes most. Counting them is intractable, and noise on the scores favours some.

So the chain passes columns round. It starts at a random column, whose row takes another of its
options at random; the row that loses that one does the same; and so on. The walk ends at the first
column, at a spare one, or after a random number of steps. If the last row can take the first
column, all move on. A move is as likely as its reverse, so the chain's limit is uniform.
"""

from typing import NamedTuple

import numpy as np

from sslmc_cli.models.arrays import Array, Indices
from sslmc_cli.solvers.assignments import Assignments

MOVES_PER_OPTION = 8


class Options(NamedTuple):
    """Rows and columns are numbered across trials. A group's rows trade only with each other."""

    likes: Array  # [row, column of its own trial]
    is_spare: Array  # [row]
    first_option: Indices  # [row + 1]
    options: Indices  # each row's columns in its group, its own among them
    first_member: Indices  # [group + 1]
    members: Indices  # each group's columns
    moves: Indices  # [group], decreasing


def choose_uniformly(matches: Assignments, tolerance: float, rng: np.random.Generator) -> None:
    """Replace each trial's best assignment by a random one of them."""
    trials, rows, K = matches.scores.shape
    offset = rows * np.arange(trials)[:, None]
    holder = matches.holder + offset
    held = matches.scores.reshape(-1, K)[holder, np.arange(K)]
    slack = tolerance * (1 + np.abs(held).sum(axis=1, keepdims=True))
    prices = _prices(matches, held, slack / K)
    enough = np.full(trials * rows, np.inf)  # rows that are not in use like nothing
    enough[holder] = held - prices - slack - tolerance * prices.sum(axis=1, keepdims=True)
    likes = (matches.scores - prices[:, None]).reshape(-1, K) >= enough[:, None]
    options = _options(likes, holder.ravel(), rows)
    if len(options.moves):
        _run_chain(options, holder.ravel(), rng)
        matches.holder[:] = holder - offset


def _prices(matches: Assignments, held: Array, least_rise: Array) -> Array:
    """[trial, column]: prices at which each row likes its own column most (Bellman and Ford).

    held is each column's score. Without least_rise, rounding could go round a tie for ever.
    """
    scores, holder, K, prices = matches.scores, matches.holder, matches.K, np.zeros(held.shape)
    has_risen = holder != matches.spare
    for _ in range(K):
        trial, column = np.nonzero(has_risen)
        if not len(trial):
            break
        bids = scores[trial, holder[trial, column]]
        bids += (prices - held)[trial, column, None]
        bidders, first = np.unique(trial, return_index=True)
        highest = np.maximum.reduceat(bids, first)
        has_risen = np.zeros(holder.shape, bool)
        has_risen[bidders] = highest > prices[bidders] + least_rise[bidders]
        prices[has_risen] = highest[has_risen[bidders]]
    return prices


def _options(likes: Array, holder: Indices, rows: int) -> Options:
    """Keep the pairs that are in some best assignment: those on a circle of moves."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    count, K = likes.shape
    is_spare = np.arange(count) % rows == rows - 1
    row, j = np.divmod(np.flatnonzero(likes), K)
    column = row // rows * K + j
    onto = holder[column]
    is_move = onto != row
    graph = csr_array((np.ones(is_move.sum()), (row[is_move], onto[is_move])), shape=(count, count))
    groups, group_of = connected_components(graph, connection="strong")
    can_move = np.bincount(group_of)[group_of] > 1
    kept = (group_of[row] == group_of[onto]) & (can_move & ~is_spare)[row]
    row, column = row[kept], column[kept]

    moves = MOVES_PER_OPTION * np.bincount(group_of[row], minlength=groups)
    busiest = np.flatnonzero(moves)
    busiest = busiest[np.argsort(-moves[busiest], kind="stable")]
    rank = np.empty(groups, np.intp)
    rank[busiest] = np.arange(len(busiest))
    members = np.flatnonzero(np.bincount(column))
    member_rank = rank[group_of[holder[members]]]
    members = members[np.argsort(member_rank, kind="stable")]
    first_option, first_member = _starts(row, count), _starts(member_rank, len(busiest))
    return Options(likes, is_spare, first_option, column, first_member, members, moves[busiest])


def _starts(keys: Indices, count: int) -> Indices:
    return np.concatenate([[0], np.bincount(keys, minlength=count).cumsum()])


def _run_chain(given: Options, holder: Indices, rng: np.random.Generator) -> None:
    """All groups move side by side."""
    K, sizes = given.likes.shape[1], np.diff(given.first_member)
    others = np.diff(given.first_option) - 1
    for busy in np.searchsorted(-given.moves, -np.arange(given.moves[0])):
        # One start in size + 1 is a rest, or two columns would swap back and forth like a clock.
        start = (rng.random(busy) * (sizes[:busy] + 1)).astype(np.intp)
        path = given.members[(given.first_member[:busy] + start)[start < sizes[:busy]]][None]
        longest = 1 / (1 - rng.random())
        while path.size:
            row, first, last = holder[path[-1]], path[0], path[-1]
            column = first
            if len(path) <= longest:
                # Any option but its own: the last one stands in for that.
                start, count = given.first_option[row], others[row]
                place = start + (rng.random(len(row)) * count).astype(np.intp)
                column = given.options.take(place, mode="clip")
                column = np.where(column == last, given.options[start + count], column)
                column = np.where(given.is_spare[row], first, column)
            closed = path.compress((column == first) & given.likes[row, first % K], axis=1)
            holder[closed] = holder[np.concatenate([closed[-1:], closed[:-1]])]
            path = np.concatenate([path, column[None]]).compress((path != column).all(0), axis=1)
