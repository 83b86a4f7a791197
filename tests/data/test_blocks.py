"""Columns that are taken many at a time give what each gives alone, and what NumPy says."""

import gc

import numpy as np
import pandas as pd
import pytest

import nbkit as nk
from nbkit.data.columns import blocks
from nbkit.data.columns.collector import collector_paused
from nbkit.data.columns.distributions import Bins, Distributions
from nbkit.data.columns.summaries import summarize, summarize_columns
from nbkit.preparation.encoders.base import Surprises

SIZES = [1, 2, 7, 60, 301]


def awkward(rows, seed=0):
    """Several columns of each kind, in a random order."""
    random, columns = np.random.default_rng(seed), []
    for _ in range(8):
        smooth, some = random.normal(size=rows) * 10.0 ** random.integers(-3, 6), random.random(rows)
        columns += [
            smooth,
            smooth.astype("float32"),
            np.where(some < random.random(), np.nan, smooth),
            np.where(some < random.random(), 3.0, smooth),
            np.where(some < 0.2, random.choice([np.inf, -np.inf, np.nan], rows), random.poisson(9, rows)),
            random.integers(random.integers(1, 9), size=rows),
            random.poisson(1, rows).astype("uint8"),
            random.permutation(rows) + 2**60,
            some < random.random() ** 3,
            np.full(rows, random.choice([np.nan, 1.5])),
        ]
    columns += [random.choice(["a", "b"], rows), pd.array(random.integers(9, size=rows), "Int64")]
    return pd.DataFrame({f"c{at}": columns[at] for at in random.permutation(len(columns))})


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 9000)


@pytest.mark.parametrize("rows", SIZES)
def test_summaries_equal_those_of_single_columns_to_the_last_digit(rows):
    def figures(summary):
        plain = [
            summary.name,
            summary.value_type,
            summary.count,
            summary.missing,
            summary.infinite,
            summary.whole,
        ]
        tally = summary.count and summary.value_type != "label" and summary.tally
        measured = [tally.mean, tally.std(0), tally.median] if tally else []
        return [*plain, summary.values.dtype, summary.values.tolist(), summary.counts.tolist(), *measured]

    data = awkward(rows)
    assert list(map(figures, summarize_columns(data))) == [figures(summarize(data[name])) for name in data]


@pytest.mark.parametrize("rows", SIZES)
def test_bins_equal_those_of_single_columns_and_hold_what_numpy_finds_in_them(rows):
    data = awkward(rows)
    found = Distributions.from_frame(data).columns
    assert found == [Distributions.from_frame(data[[name]]).columns[0] for name in data]
    for bins in (each for each in found if isinstance(each, Bins) and each.counts):
        values = data[bins.name].to_numpy(float)
        values = np.sort(values[np.isfinite(values)])
        parts = np.split(values, values.searchsorted(bins.cuts, "right"))
        expected = [(len(part), part[0], part[-1], part.mean(), part.std()) for part in parts]
        assert list(zip(bins.counts, bins.lows, bins.highs, bins.means, bins.stds, strict=True)) == expected
        if len(set(values)) == len(values) > 5 and not bins.whole:
            assert bins.cuts == np.quantile(values, [0.25, 0.5, 0.75]).tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"impute": "mean", "outliers": "clip", "indicators": True},
        {"impute": None, "scale": False, "outliers": "replace", "encode": "ordinal"},
        {"discretize": "quantile", "impute": 0},
    ],
)
def test_a_table_is_prepared_as_its_encoders_prepare_each_column(settings):
    data = awkward(301)
    preparer = nk.Preparer(**settings).fit_quietly(data)
    rows = data.iloc[::-2, ::-1].assign(c0=np.nan, c10=data["c10"].astype(object))
    expected, alone, together = preparer.plan_.filled(rows, alone := Surprises()), alone, Surprises()
    for position, _, steps in preparer.plan_.number_outputs:
        expected[position] = steps.finished(expected[position])
    prepared = preparer.plan_.apply(rows, together)
    expected = pd.DataFrame(dict(zip(preparer.source_columns_, expected, strict=True)), rows.index)
    pd.testing.assert_frame_equal(prepared, expected, check_exact=True)
    assert together.infinite == alone.infinite != []
    assert "c0" in together.empty


@pytest.mark.parametrize("seed", range(3))
def test_a_schema_finds_in_a_table_what_its_rules_find_in_each_column(seed):
    schema, rows = nk.Schema.infer(awkward(40, seed).iloc[:20]), awkward(40, seed)
    expected = [str(each) for name, rule in schema.columns.items() for each in rule.violations(rows[name])]
    assert list(map(str, schema.violations(rows))) == expected != []


def test_the_collector_is_left_as_it_was_found():
    with pytest.raises(KeyError), collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()
