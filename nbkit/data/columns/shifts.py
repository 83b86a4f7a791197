"""Whether a column of new rows is distributed as its stored summary says that training's was.

A column is split in two in several ways: gaps against values, above a cut against below it, one category against
the rest. Fisher's exact test compares each split's shares, so small batches raise no false alarms.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats import hypergeom

from nbkit.data.columns.distributions import MOST_CATEGORIES, Bins, Categories, Distributions, ticks
from nbkit.data.columns.spellings import is_gap_word, spelling_key
from nbkit.data.columns.values import as_dates, as_labels, as_numbers, label_of
from nbkit.data.columns.words import LEAST_ROWS
from nbkit.data.reading.quoting import discreet_listing
from nbkit.errors import counted, listing

# The chance that a batch from the training population has anything flagged.
FALSE_ALARMS = 0.02
# Among very many rows everything differs significantly. This is 6 points of a half, or 0.3% of new values.
LEAST_DISTANCE = 0.04
_WELL_COUNTED = 20
_UNIT_RATIO, _UNIT_TOLERANCE = 1.5, 0.25


@dataclass(frozen=True)
class Shift:
    """How far a column has moved, from 0 to 1; whether that is more than chance and matters; and in what way."""

    distance: float
    drifted: bool
    detail: str


class Share(NamedTuple):
    """`now` of `rows` new rows are `what`, against `then` of `trained`.

    With `most`, only a rise counts, and only beyond so many of training's rows. Fresh rows have new values,
    for example, about as often as training had values that it saw just once.
    """

    what: str
    now: float
    rows: float
    then: float
    trained: float
    most: float | None = None

    def __str__(self) -> str:
        before = _percent(self.then / self.trained) if self.then else "none"
        return f"{_percent(self.now / self.rows)} are {self.what} ({before} in training)"


def shifts(known: Distributions, rows: pd.DataFrame, chance: float, time: Hashable = None) -> list[Shift]:
    """Compare each column, at this `chance` of a false alarm. Dates, and the column `time`, may move on."""
    trained = training_rows(known)
    return [
        _shift_of_categories(column, rows[column.name], trained, chance)
        if isinstance(column, Categories)
        else _shift_of_numbers(column, rows[column.name], trained, chance, column.name == time)
        for column in known.columns
    ]


def training_rows(known: Distributions) -> int:
    """How many rows were summarized. One column's counts may leave out its infinite values."""
    return max(round(column.missing + sum(column.counts)) for column in known.columns)


def judged(shares: list[Share], chance: float) -> Shift:
    """The verdict on a column whose splits share one `chance` of a false alarm."""
    if not (shares := [each for each in shares if each.rows and each.trained]):
        return Shift(0.0, False, "")
    counts = [(each.now, each.rows, each.most or each.then, each.trained) for each in shares]
    now, rows, then, trained = np.rint(counts).T
    new, old = now / rows, then / trained
    distances = np.sqrt(np.clip(1 - np.sqrt(new * old) - np.sqrt((1 - new) * (1 - old)), 0, 1))
    distances[[each.most is not None for each in shares] & (new < old)] = 0
    flagged = np.flatnonzero(distances >= LEAST_DISTANCE)
    if len(flagged):  # A tail is slow to sum, and is at least the chance of these very counts.
        exact = (
            _log_choices(rows, now) + _log_choices(trained, then) - _log_choices(rows + trained, now + then)
        )
        flagged = flagged[~(1.99 * np.exp(exact[flagged]) * len(shares) > chance)]
    if len(flagged):
        table = (rows + trained)[flagged], (now + then)[flagged], rows[flagged]
        tails = np.minimum(hypergeom.cdf(now[flagged], *table), hypergeom.sf(now[flagged] - 1, *table))
        flagged = flagged[2 * tails * len(shares) < chance]
    # Gaps, new values and values out of range come first, and say more than the shares that they push aside.
    causes = [at for at in flagged if shares[at].most is not None or not shares[at].then]
    worst = max(causes or flagged.tolist() or range(len(shares)), key=distances.__getitem__)
    distance = distances[flagged].max() if len(flagged) else distances[worst]
    return Shift(float(distance), bool(len(flagged)), str(shares[worst]) if distance > 1e-7 else "")


def _log_choices(among: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return gammaln(among + 1) - gammaln(chosen + 1) - gammaln(among - chosen + 1)


def numbers_of(known: Bins, column: pd.Series) -> np.ndarray:
    """A column in the units of its bins, with NaN for gaps and for whatever cannot be read."""
    if known.kind == "date":
        zone = known.dtype.partition(", ")[2].removesuffix("]") if known.dtype.startswith("datetime") else ""
        return np.floor(ticks(as_dates(column, zone or None, strict=False), str(known.unit)))
    if known.kind == "duration":
        return np.floor(ticks(pd.to_timedelta(column, errors="coerce").to_numpy(), str(known.unit)))
    numbers = as_numbers(column, strict=False, decorated=True)
    # Training's 0.1 may have been a shorter float than the one in these rows.
    with np.errstate(over="ignore"):
        return numbers.astype(np.float32).astype(float) if "float32" in known.dtype.lower() else numbers


def category_keys(known: Categories, column: pd.Series) -> tuple[np.ndarray, list[str], list[str | None]]:
    """Each row's position among the column's labels, those labels, and each one's `_key`. A gap is the last."""
    if known.values and all(isinstance(value, bool) for value in known.values) and column.dtype.kind in "iuf":
        column = column.astype(object).map(lambda cell: {0: False, 1: True}.get(cell, cell))
    positions, labels = as_labels(column)
    return positions % (len(labels) + 1), [*labels, ""], [*map(_key, labels), None]


def trained_counts(known: Categories) -> Counter[str | None]:
    """How many training rows had each key."""
    counts: Counter[str | None] = Counter({None: known.missing})
    for value, count in zip(known.values, known.counts, strict=True):
        counts[_key(label_of(value))] += round(count)
    return counts


def _key(label: str) -> str | None:
    """What a category is whichever way its file was read; ``None`` for a gap."""
    return None if is_gap_word(label) else spelling_key(label)


def _shift_of_categories(known: Categories, column: pd.Series, trained: int, chance: float) -> Shift:
    positions, labels, keys = category_keys(known, column)
    now: Counter[str | None] = Counter()
    for key, count in zip(keys, np.bincount(positions, minlength=len(keys)).tolist(), strict=True):
        now[key] += count
    then, names = trained_counts(known), {_key(label_of(value)): label_of(value) for value in known.values}
    gaps, old_gaps = now.pop(None), then.pop(None)
    if not known.complete:
        old_gaps -= sum(round(n) for value, n in zip(known.values, known.counts, strict=True) if value == "")
    sizes = len(column) - gaps, trained - old_gaps
    shares = [Share("empty", gaps, len(column), old_gaps, trained)]
    if not known.complete:
        return judged([*shares, *_shares_of_common(known, now, names, sizes)], chance)
    shares += [Share(listing([names[key]]), now[key], sizes[0], then[key], sizes[1]) for key in then]
    new = [key for key, count in now.most_common() if count and key not in then]
    spelt = dict(zip(keys, labels, strict=True))
    what = f"new categories: {discreet_listing([spelt[key] for key in new[:3]])}"
    what += f" and {counted(len(new) - 3, 'other')}" * (len(new) > 3)
    most = sum(count == 1 for count in then.values())
    return judged([*shares, Share(what, sum(now[key] for key in new), sizes[0], 0, sizes[1], most)], chance)


def _shares_of_common(
    known: Categories, now: Counter[str | None], names: dict[str | None, str], sizes: tuple[int, int]
) -> Iterator[Share]:
    """For text and the like, of which only the common values are stored."""
    if not (then := _common_counts(known)):
        return
    # Fresh rows miss the common values more often than training's did, by the rows of those that just got in.
    rare = sizes[1] - sum(then.values())
    most = min(rare + sum(count for count in then.values() if count == LEAST_ROWS), sizes[1])
    yield Share(
        "rare or new values", sizes[0] - sum(now[key] for key in then), sizes[0], rare, sizes[1], most
    )
    if not _is_scaled(known):
        common = sum(then.values())
        yield Share("common values", sum(now[key] for key in then), sizes[0], common, sizes[1], common)
    usual = [key for key, count in then.items() if count >= _WELL_COUNTED]
    rows, trained = sum(now[key] for key in usual), sum(then[key] for key in usual)
    for key in usual:
        yield Share(
            f"{discreet_listing([names[key]])}, of the common values", now[key], rows, then[key], trained
        )


def _is_scaled(known: Categories) -> bool:
    """Whether the rare values' rows were shared out among the others, and not among stand-ins."""
    return len({count for count in known.counts[: MOST_CATEGORIES // 2] if count % 1}) > 1


def _common_counts(known: Categories) -> Counter[str | None]:
    """Undo what `Distributions` did with the rare values' rows, as far as that can be done."""
    pairs = list(zip(known.values, known.counts, strict=True))[: MOST_CATEGORIES // 2]
    if _is_scaled(known):
        pairs = [(value, round(count * LEAST_ROWS / min(known.counts))) for value, count in pairs]
    elif all(count >= LEAST_ROWS and not count % 1 for count in known.counts):
        ties = Counter(known.counts)  # Only their equal counts tell the stand-ins.
        pairs = [(value, count) for value, count in pairs if ties[count] == 1 < len(ties)]
    counts: Counter[str | None] = Counter()
    for value, count in pairs:
        if count >= LEAST_ROWS and not count % 1 and (key := _key(label_of(value))) is not None:
            counts[key] += int(count)
    return counts


def _shift_of_numbers(known: Bins, column: pd.Series, trained: int, chance: float, is_time: bool) -> Shift:
    numbers = numbers_of(known, column)
    values, total = numbers[np.isfinite(numbers)], sum(known.counts)
    what = "empty" if pd.isna(column.array).sum() == len(numbers) - len(values) else "empty or unreadable"
    shares = [Share(what, len(numbers) - len(values), len(numbers), trained - total, trained)]
    if not total or not len(values):
        return judged(shares, chance)
    moves_on = is_time or known.kind == "date"
    low, high = known.lows[0], known.highs[-1]
    shares.append(Share(f"below {_spelt(known, low)}", np.sum(values < low), len(values), 0, total, 1))
    if not moves_on:
        shares.append(Share(f"above {_spelt(known, high)}", np.sum(values > high), len(values), 0, total, 1))
        shares += _shares_of_bins(known, values)
    shift = judged(shares, chance)
    if moves_on and not shift.drifted:
        later = f"{_percent(np.mean(values > high))} are later than training, as new rows will be"
        return Shift(shift.distance, False, later if values.max() > high else shift.detail)
    means = _means(known, values, shift.drifted) if known.kind == "number" else ""
    return Shift(shift.distance, shift.drifted, "; ".join(filter(None, [shift.detail, means])))


def _shares_of_bins(known: Bins, values: np.ndarray) -> Iterator[Share]:
    counts = np.bincount(np.searchsorted(known.cuts, values), minlength=len(known.counts))
    rows, total = len(values), sum(known.counts)
    for at, high in enumerate(known.highs[:-1]):
        above = counts[at + 1 :].sum(), sum(known.counts[at + 1 :])
        yield Share(f"above {_spelt(known, high)}", above[0], rows, above[1], total)
        if at:
            low = known.lows[at]
            span = (
                _spelt(known, low) if low == high else f"from {_spelt(known, low)} to {_spelt(known, high)}"
            )
            yield Share(span, counts[at], rows, known.counts[at], total)


def _means(known: Bins, values: np.ndarray, drifted: bool) -> str:
    mean = np.average(known.means, weights=known.counts)
    spread = (
        np.average(np.square(known.stds) + np.subtract(known.means, mean) ** 2, weights=known.counts) ** 0.5
    )
    text = f"mean {short_number(values.mean())}, was {short_number(mean)}"
    if not drifted or not spread or mean * values.mean() <= 0:
        return text
    ratio = values.mean() / mean
    is_scaled = (
        abs(values.std() / spread / ratio - 1) < _UNIT_TOLERANCE and max(ratio, 1 / ratio) > _UNIT_RATIO
    )
    return f"{text}: about {short_number(ratio, 2)} times, as in another unit" if is_scaled else text


def _spelt(known: Bins, value: float) -> str:
    if known.kind == "number":
        return str(int(value)) if known.whole and abs(value) < 1e4 else short_number(value)
    convert = pd.Timestamp if known.kind == "date" else pd.Timedelta
    return str(convert(int(value), unit=known.unit)).removesuffix(" 00:00:00")


def short_number(value: float, digits: int = 4) -> str:
    """A number to so many digits, with no exponent unless it is tiny or vast."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if 10**digits <= abs(rounded) < 1e15 else f"{rounded:g}"


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.{int(0.99 < share < 1)}%}"
