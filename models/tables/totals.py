"""The arithmetic of totals. It is never proof alone: a row of data may well add up the others.

`values` has a row for each row of the table and a column for each column of numbers, with NaN where there is none.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, takewhile

import numpy as np

from minigraph.core import Array

from .labels import ANY_TOTAL, AVERAGE, BLANK, COUNT, LEAST, MOST, QUARTILE, SPREAD, TOTAL, WEAK_LABEL

NEAREST_GROUPS = 200  # on each side, that a labelled total may span
FIRST_ROWS = 2000  # must show subtotals before the rest is searched for them
MANY_PARTS = 8  # so many rows seldom add up to another by chance, even in one column
MOST_MISSES = 200  # a label whose misses exceed its hits by so many is a category
MOST_AT_AN_END = 20  # rows of statistics
UNLABELLED_STATISTICS = 2  # may stand between the data and a known label, as M does above SD
MOST_LOOSE = 0.4  # the share of the rows that may belong to no subtotal
DOUBTFUL = False  # a verdict on a row is whether it is surely a summary. A row of data has none


def _rounding(values: Array) -> Array:
    """Return half a unit in the last written digit of each number."""
    digits = np.sum([abs(values - np.round(values, k)) > 1e-12 * abs(values) for k in range(7)], axis=0)
    return np.asarray(0.5 * 10.0**-digits)


def _adds_up(row: Array, sums: Array, count: Array | int, slack: Array | float = 0.02) -> Array:
    """Return where the row equals these sums of `count` numbers, but for their rounding."""
    rounding = np.minimum(2 * _rounding(row) * np.sqrt(count), slack * abs(row))
    return np.asarray(abs(row - sums) <= rounding + 1e-9 * abs(row))


def judge_labelled_rows(values: Array, labels: dict[int, str]) -> dict[int, bool]:
    """Return a verdict for each row that sums up others as its label says."""
    found, rows, repeats = _summaries_by_label(values, labels), range(len(values)), Counter(labels.values())
    for end in rows[::-1][:MOST_AT_AN_END], rows[:MOST_AT_AN_END]:
        # A label that recurs may be a category, and a subtotal has data beyond it.
        anchors = {row for row in end if row in labels and repeats[labels[row]] == 1}
        anchors -= found.keys() - set(takewhile(found.__contains__, end))
        for row, is_sure in _end_block(values, labels, end, anchors).items():
            found[row] = is_sure or found.get(row, DOUBTFUL)
    return found | dict.fromkeys(_chance_matches(values, labels, found.keys() & labels.keys()), DOUBTFUL)


def _chance_matches(values: Array, labels: dict[int, str], found: set[int]) -> set[int]:
    """Return the found rows of single digits, unless better evidence stands under their label or beside them."""
    if len(found) == 1 and labels[min(found)].casefold() in ("min", "max"):
        return found  # a person of that name may tie with another
    total = np.nansum(values, axis=0) / 2  # a grand total is half its column's sum
    proved = {labels[row] for row in found if _beyond_one_digit(values[row]).any() or np.all(values[row] == total)}
    if not proved:
        return found
    return {row for row in found if labels[row] not in proved and not found & {row - 1, row + 1}}


def _summaries_by_label(values: Array, labels: dict[int, str]) -> dict[int, bool]:
    """Return the rows of each label that nearly always sums up others.

    Any other label is a category, or a name that is missing, and its rows are data. The commonest such labels go first,
    since the others may have failed for lack of that data.
    """
    found = _match_rows(values, labels)
    counts, hits = Counter(labels.values()), Counter(labels[row] for row in found)
    ends = {label for row in (0, len(values) - 1) if counts[label := labels.get(row, "")] == 1}
    failed = {x: counts[x] for x in counts.keys() - ends if not _are_enough(hits[x], counts[x], x)}
    if failed:
        least = max(failed.values()) / 2
        return _summaries_by_label(values, {row: x for row, x in labels.items() if failed.get(x, 0) <= least})
    in_doubt = {x for x in hits if hits[x] < counts[x] and not WEAK_LABEL.match(x)}
    return found | {row: DOUBTFUL for row, label in labels.items() if label in in_doubt}


def _end_block(values: Array, labels: dict[int, str], end: range, anchors: set[int]) -> dict[int, bool]:
    """Return the outer rows of `end` that are statistics of all the rest, and whether each is sure.

    One of the `anchors` must be surely among them. The block may hold rows that are not understood, such as a skewness,
    and the data may hold labels, such as SD for South Dakota.
    """
    best: dict[int, bool] = {}
    block: range = end[:0]
    statistics = {row for row in anchors if not re.match(f"{BLANK}|{TOTAL}", labels[row].casefold())}
    deepest = max((end.index(row) + UNLABELLED_STATISTICS * (row in statistics) for row in anchors), default=-1)
    for outer in (end[: depth + 1] for depth in range(deepest + 1)):
        data, inmost = np.delete(values, outer, axis=0), outer[-1]
        if not anchors.intersection(outer) or _verdict(data, values[inmost], labels.get(inmost)) is None:
            continue
        if inmost not in labels and np.all(np.any(data == values[inmost], axis=0) | np.isnan(values[inmost])):
            continue  # an observation is often an extreme or a median of the others
        verdicts = {row: _verdict(data, values[row], labels.get(row)) for row in outer}
        found = {row: is_sure for row, is_sure in verdicts.items() if is_sure is not None}
        is_proved = any(found.get(row) and np.any(_beyond_one_digit(values[row]) & _varies(data)) for row in anchors)
        if is_proved and len(found) > len(best) and len(data) > len(outer) - len(found):
            best, block = found, outer
    return {row: row in labels and best.get(row, DOUBTFUL) for row in block}


def _verdict(data: Array, row: Array, label: str | None) -> bool | None:
    """Return whether the row surely sums up the data, or None if it does not at all."""
    return _match_rows(np.vstack([data, row]), {len(data): label or BLANK}).get(len(data))


def _beyond_one_digit(numbers: Array) -> Array:
    """Return where the numbers are more than one digit, which matches a sum or a statistic too easily."""
    return np.asarray((abs(numbers) >= 10) | (numbers % 1 > 0))


def _varies(block: Array) -> Array:
    return np.asarray(np.nanmin(block, axis=0) < np.nanmax(block, axis=0))


def _are_enough(hits: int, rows: int, label: str) -> bool:
    """Return whether so many hits are no chance. With small whole numbers, half the rows of a category may hit."""
    spare = 0 if WEAK_LABEL.match(label) else 2
    return 2 * hits > rows and hits + spare >= 0.9 * rows


def _match_rows(values: Array, labels: dict[int, str]) -> dict[int, bool]:
    """Return a verdict for each labelled row that matches a sum or a statistic of the unlabelled ones."""
    labelled, repeats = sorted(labels), Counter(labels.values())
    if not 0 < len(labelled) < len(values) - 1:
        return {}
    data = np.delete(values, labelled, axis=0)
    sums = np.vstack([np.zeros(values.shape[1]), np.nancumsum(data, axis=0)])
    places = np.array(labelled) - np.arange(len(labelled))  # how many rows of data stand above each
    found, misses = {}, Counter[str]()
    for k, (row, place) in enumerate(zip(labelled, places.tolist(), strict=True)):
        label = labels[row]
        if misses[label] > MOST_MISSES:
            continue
        ends = {0, len(data), *places[max(k - NEAREST_GROUPS, 0) : k + NEAREST_GROUPS].tolist()} - {place}
        nearest_first = (sorted([place, end]) for end in sorted(ends, key=lambda end: abs(end - place)))
        spans = np.array([(0, len(data)), *nearest_first])
        is_telling = _is_telling(values[row])
        blocks = [data] if place in (0, len(data)) and (is_telling or not label.startswith(BLANK)) else []
        if repeats[label] > 1 and is_telling:  # as the mean of each group is
            blocks += [data[slice(*span)] for span in spans[1:3]]
        matches = _matches(values[row], sums, spans, label)
        if matches.any():
            best = np.argmax(matches.sum(axis=1))
            found[row] = _are_rates(values[row], data[slice(*spans[best])], ~matches[best])
        elif any(_is_statistic(values[row], block, label.casefold()) for block in blocks):
            found[row] = _is_sure_statistic(values[row], label.casefold())
        elif len(data) > 3 and not WEAK_LABEL.match(label) and np.all(abs(values[row] / sums[-1] - 1) < 0.2):
            found[row] = DOUBTFUL
        misses[label] += -1 if row in found else 1
    return found | dict(_margins(values, labels, sums[-1]))


def _is_telling(row: Array) -> bool:
    """Return whether the row is more than one whole number, which is easily matched by chance."""
    return bool(np.isfinite(row).sum() > 1 or np.nansum(row % 1) > 0)


def _matches(row: Array, sums: Array, spans: Array, label: str) -> Array:
    """Return, for each span of rows and each column, whether the row holds its sum. `sums` are running ones."""
    counts = spans[:, 1:] - spans[:, :1]
    is_sum = _adds_up(row, sums[spans[:, 1]] - sums[spans[:, 0]], counts)
    matches = is_sum & (row != 0)
    hits = matches.sum(axis=1, keepdims=True)
    is_partial = is_sum.sum(axis=1, keepdims=True) < np.isfinite(row).sum()
    is_chance = (counts < 3) & (is_partial | (not _is_telling(row)))
    is_chance |= is_partial & ~np.any(matches & _beyond_one_digit(row), axis=1, keepdims=True)
    if WEAK_LABEL.match(label):
        is_chance |= is_partial & (hits == 1) & (counts < MANY_PARTS)
    return np.asarray(matches & ~is_chance)


def _margins(values: Array, labels: dict[int, str], sums: Array) -> Iterator[tuple[int, bool]]:
    """Yield the rows of a label that together add up the data, once or for each side of a cross table.

    That is sure if they do so in two columns, or in the only one.
    """
    sides = np.arange(1, 4)[:, None]
    for label, count in Counter(labels.values()).items():
        rows = [row for row in labels if labels[row] == label] if count > 1 else []
        has_parts = sides * (len(values) - len(labels)) >= 2 * count  # unlike one arm of a balanced trial
        is_sum = _adds_up(np.nansum(values[rows], axis=0) / sides, sums, len(values), 1e-3)
        columns = np.sum(is_sum & has_parts & _beyond_one_digit(sums), axis=1).max()
        is_sure = bool(columns >= min(2, len(sums)))
        if is_sure or (columns and not WEAK_LABEL.match(label)):
            yield from ((row, is_sure) for row in rows)


def is_within(row: Array, block: Array) -> Array:
    """Return where the row lies in the range of the block, as any average of it does."""
    return np.asarray((np.nanmin(block, axis=0) <= row) & (row <= np.nanmax(block, axis=0)))


def _are_rates(row: Array, block: Array, columns: Array) -> bool:
    """Return whether these numbers of a total, which are no sums, are rates or means, or count withheld cells."""
    has_hidden_parts = np.isnan(block).any(axis=0) & (row > np.nansum(block, axis=0))
    return bool((is_within(row, block) | has_hidden_parts | np.isnan(row))[columns].all())


def _is_statistic(row: Array, block: Array, label: str) -> bool:
    """Return whether the row holds a statistic of the block that goes with its label."""
    if len(block) < 2 or not np.any(np.isfinite(row) & _varies(block)):
        return False  # one more row of constant columns is their mean as well
    least, lower_quartile, median, upper_quartile, most = np.nanquantile(block, np.linspace(0, 1, 5), axis=0)
    counts, variances = np.isfinite(block).sum(axis=0), [np.nanvar(block, axis=0, ddof=ddof) for ddof in (0, 1)]
    by_word = {
        f"{AVERAGE}|{ANY_TOTAL}": [np.nanmean(block, axis=0), median],
        f"{COUNT}|{ANY_TOTAL}": [counts],
        SPREAD: [*variances, *np.sqrt([*variances, variances[1] / counts])],
        LEAST: [least],
        MOST: [most],
        QUARTILE: [lower_quartile, median, upper_quartile],
    }
    known = [x for word, statistics in by_word.items() if re.search(f"{word}|{BLANK}", label) for x in statistics]
    return any(not np.any(abs(row - statistic) > _rounding(row) + 1e-9 * abs(row)) for statistic in known)


def _is_sure_statistic(row: Array, label: str) -> bool:
    """Return whether the row cannot be data. One called "all", or nothing, may be the centre point of a design."""
    if re.fullmatch(TOTAL, label):
        return bool(_beyond_one_digit(row).sum() >= min(2, np.isfinite(row).sum()))
    return not label.startswith(BLANK)


def exact_sums(values: Array) -> list[int]:
    """Return the rows that are exact sums of others in two columns or more, if they account for most of the table."""
    first = values[:FIRST_ROWS]
    is_indicator = np.isin(np.nan_to_num(first), (0, 1)).all(axis=0)  # in which most rows add up some others
    varying = np.flatnonzero((np.nanstd(first, axis=0) > 0) & ~is_indicator)[:5]
    choices = [list(pair) for pair in combinations(varying.tolist(), 2)] if values.shape[1] > 1 else [[0]]
    orders = np.arange(len(values)), np.arange(len(values))[::-1]
    tries = ((order, pair) for pair in choices for order in orders if _subtotals(values[order[:FIRST_ROWS]][:, pair]))
    best: list[int] = max(
        (order[_subtotals(values[order][:, pair])].tolist() for order, pair in tries), key=len, default=[]
    )
    return sorted({*best, *_grand_totals(values, best)})


def group_of_sums(values: Array, groups: Array) -> list[int]:
    """Return the rows of a group that adds up the other groups, as World does for each year. Groups count from 0.

    Published parts seldom cover the whole, so a group that dwarfs many others need only come near their sum.
    """
    sums = np.array([np.bincount(groups, np.nan_to_num(column)) for column in values.T]).T
    if len(sums) <= 3:
        return []
    others, sizes = sums.sum(axis=0) - sums, np.bincount(groups)
    is_exact = _adds_up(sums, others, len(values), slack=1e-4) & (sums != 0)
    second_largest = np.partition(abs(sums), -2, axis=0)[-2]
    is_near = (abs(sums - others) < 0.1 * sums) & (sums > 3 * second_largest)
    has_many_parts = (MANY_PARTS * sizes < len(values)) & (len(sums) > MANY_PARTS)
    is_total = (is_exact.sum(axis=1) > 1) & (sizes > 1)
    is_total |= has_many_parts & (is_near.sum(axis=1) >= np.where(sizes < MANY_PARTS, 2, 1))
    return [int(row) for row in np.flatnonzero(is_total[groups])]


def _subtotals(values: Array) -> list[int]:
    """Return the rows that each add up the rows, or the subtotals, since some earlier point.

    In 1, 2, 3, 4, 5, 9 the 3 takes up 1 and 2, and stands for them at depth 1. The 9 does so for 4 and 5. A 12 would
    then take up 3 and 9, as they have the same depth. Running sums find where each run starts in one look-up.
    """
    millionths = np.clip(np.nan_to_num(values) * 1e6, -1e18, 1e18).round().astype(np.int64).astype(object)
    keys = (millionths @ [10 ** (30 * k) for k in range(values.shape[1])]).tolist()  # one exact integer for each row
    running, depths, starts, totals = [0], list[int](), {0: 0}, []  # of the rows that no total has taken up yet
    for row, key in enumerate(keys):
        start = starts.get(running[-1] - key, len(depths))
        is_total = key and start < len(depths) - 1 and running[start] == running[-1] - key
        if is_total and min(depths[start:]) == max(depths[start:]):
            totals.append(row)
            depths[start:], running[start + 1 :] = [depths[start] + 1], running[-1:]
        else:
            depths.append(0)
            running.append(running[-1] + key)
        starts[running[-1]] = len(depths)
    loose = depths.count(0)
    return totals if loose <= MOST_LOOSE * len(values) and len(values) - loose > 3 else []


def _grand_totals(values: Array, subtotals: list[int]) -> list[int]:
    """Return a row that adds up the rest, with any levels between, as a country's regions are."""
    if len(values) <= 3:
        return []
    whole, all_levels = np.nansum(values, axis=0), np.arange(1, 5)[:, None]
    for row in dict.fromkeys(int(np.argmax(np.fmax(abs(column), 0))) for column in values.T):
        if not _adds_up(values[row], (whole - values[row]) / all_levels, len(values), 1e-3).any():
            continue  # a shortcut, as what follows copies the table
        order = np.arange(len(values))[:: -1 if row == len(values) - 1 else 1]
        order = order[order != row]
        total, rest = values[row], values[order]
        sums, share = np.nansum(rest, axis=0), np.nanmax(abs(rest), axis=0) / abs(total)
        slack = np.where(abs(share - 0.5) < 0.01, 0, 1e-3)  # in 1, 2, 4, 8, … the last is nearly the sum
        for levels in all_levels.flat:
            columns = _adds_up(total, sums / levels, len(rest), slack) & (share < 1)
            has_many_parts = levels == 1 and np.any(columns & (share < 1 / 3)) and len(rest) >= MANY_PARTS
            if columns.sum() < min(2, len(total)) and not has_many_parts:
                continue
            if levels == 1:
                return [row]
            # The levels between come next, and add up to the total once each.
            running = np.nancumsum(rest[:, columns], axis=0) / (levels - 1)
            ends = np.flatnonzero(_adds_up(total[columns], running, len(rest), slack=1e-3).all(axis=1))
            if len(ends) and len(subtotals) < 2:
                return [row, *order[: ends[0] + 1].tolist()]
    return []
