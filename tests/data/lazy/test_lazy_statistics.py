"""Profiles, checks and splits of dask frames, against pandas."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbkit as nk
from nbkit.data.lazy import scanning
from nbkit.data.lazy.hashing import value_hashes


def lazy(frame, parts=7):
    return dd.from_pandas(frame, npartitions=parts)


@pytest.fixture(scope="module")
def varied():
    random, rows = np.random.default_rng(0), 120_000
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "far": 1e9 + np.sort(random.lognormal(size=rows)),
            "spike": np.where(random.random(rows) < 0.3, 0, random.normal(size=rows)),
            "gappy": np.where(random.random(rows) < 0.2, np.nan, random.exponential(size=rows)),
            "coded": np.where(random.random(rows) < 0.01, -999, random.random(rows)),
            "token": pd.Series(random.permutation(rows)).astype("str").radd("t"),
            "moment": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 10**8, rows), "s"),
        }
    )


@pytest.mark.parametrize("parts", [1, 9])
def test_near_unique_columns_are_thinned_and_say_so(varied, parts):
    ours, exact = nk.profile(lazy(varied, parts)), nk.profile(varied)
    assert ours.findings == exact.findings
    assert "Approximate" in repr(ours) and "Approximate" in ours._repr_html_()
    assert not exact.estimates
    for name, column in ours.columns.items():
        assert not column.exact
        assert (column.kind, column.count) == (exact[name].kind, varied[name].count())
        assert column.distinct == pytest.approx(varied[name].nunique(), rel=0.05)
        if name != "token":
            assert (column.min, column.max) == (varied[name].min(), varied[name].max())
            assert varied[name].quantile(0.499) <= column.median <= varied[name].quantile(0.501)
            assert column.histogram.sum() == column.count
        if column.kind == "numeric":
            assert column.mean == pytest.approx(varied[name].mean(), rel=1e-9)
            assert column.std == pytest.approx(varied[name].std(), rel=1e-7 if name == "far" else 1e-9)
    assert ours["spike"].mode == 0


def test_summaries_do_not_grow_with_the_rows(varied):
    summaries = scanning.scan(lazy(varied), "").summaries
    assert max(len(summary.values) for summary in summaries.values()) <= 8192
    assert len(summaries["far"].tally.values) <= 8192


@pytest.mark.filterwarnings("ignore:Not used as features")
def test_scaling_stays_exact_after_thinning(varied):
    preparer = nk.Preparer().fit(lazy(varied))
    gappy = preparer.transform(lazy(varied))["gappy"].compute()
    assert (gappy.mean(), gappy.std(ddof=0)) == pytest.approx((0, 1), abs=1e-9)
    assert "approximate" in nk.Preparer.from_state(preparer.to_state()).to_frame().loc["gappy", "action"]


def test_duplicates_across_partitions(varied, monkeypatch):
    frame = pd.concat([varied.head(30_000), varied.head(10_000)], ignore_index=True)
    assert nk.profile(lazy(frame)).duplicates == 10_000
    monkeypatch.setattr(scanning, "_HASHED_ROWS", 4096)
    report = nk.profile(lazy(frame))
    assert report.duplicates == pytest.approx(10_000, rel=0.1)
    assert "Duplicate rows: about" in repr(report)


@given(st.lists(st.none() | st.text("a\0é", max_size=20), min_size=1), st.integers(0, 5))
def test_equal_texts_and_no_others_hash_alike(texts, start):
    column = pd.Series(texts * 2, dtype="str")
    hashes = value_hashes(column)
    assert np.array_equal(pd.factorize(hashes)[0], pd.factorize(column, use_na_sentinel=False)[0])
    assert np.array_equal(value_hashes(column[start:]), hashes[start:])


def test_numbers_hash_alike_in_any_dtype():
    hashes = [
        value_hashes(pd.Series([0, 1, None], dtype=dtype)).tolist() for dtype in (float, "Int64", "boolean")
    ]
    assert hashes[0] == hashes[1] == hashes[2] and len(set(hashes[0])) == 3


def test_check_adds_up_the_partitions():
    frame = pd.DataFrame({"n": np.arange(100.0), "k": "a"})
    frame.loc[[5, 95], "n"], frame.loc[[50, 70], "n"], frame.loc[[1, 99], "k"] = -1, np.nan, "z"
    schema = nk.Schema(
        {"n": {"min": 0, "gaps": False, "unique": True}, "k": {"values": ["a"]}, "gone": "any"}
    )

    def found(data):
        return {
            (v.column, v.problem, v.rows, *(row for row, _ in v.examples)) for v in schema.violations(data)
        }

    assert found(lazy(frame)) == found(frame) and len(found(frame)) == 5
    data = lazy(frame)
    assert nk.Schema.infer(data) == nk.Schema.infer(frame)
    assert nk.check(data, nk.Schema.infer(data)) is data
    with pytest.raises(nk.SchemaError, match="5 ways"):
        nk.check(data, schema)


def test_split_is_stratified_complete_and_repeatable():
    frame = pd.DataFrame({"n": range(1003), "y": ["a"] * 900 + ["b"] * 100 + [None] * 3})
    with pytest.warns(nk.NbkitWarning, match="Left out 3 rows"):
        train, test = nk.split(lazy(frame), "y")
    held = test.compute()
    assert held["y"].value_counts().tolist() == [180, 20]
    assert sorted([*train["n"].compute(), *held["n"]]) == list(range(1000))
    assert test.partitions[6].compute()["n"].isin(held["n"]).all()
    first, again, other = (nk.split(lazy(frame), test_size=77, seed=s)[1].compute() for s in (0, 0, 1))
    assert len(first) == 77 and first.equals(again) and not first.equals(other)


def test_split_keeps_groups_together():
    train, test = nk.split(lazy(pd.DataFrame({"g": np.arange(5000) % 500})), groups="g")
    kept, held = set(train["g"].compute()), set(test["g"].compute())
    assert not kept & held and len(kept | held) == 500 and 70 < len(held) < 130


def test_empty_partitions_and_tables():
    data = lazy(pd.DataFrame({"n": range(100), "k": ["a", "b"] * 50, "c": 1}))
    assert nk.profile(data[data["n"] >= 60], "k").to_frame()["count"].tolist() == [40] * 3
    assert len(nk.split(data[data["n"] >= 60], "k")[1]) == 8
    with pytest.raises(nk.NbkitError, match="no rows"):
        nk.profile(data[data["n"] < 0])
    with pytest.raises(nk.NbkitError, match="constant"):
        nk.split(data, "c")


def test_a_split_by_few_groups_leaves_neither_part_empty():
    import dask.dataframe

    frame = pd.DataFrame({"site": list("abcde") * 40, "n": range(200), "one": 1})
    lazy, held = dask.dataframe.from_pandas(frame, npartitions=2), set()
    for seed in range(6):
        train, test = (part.compute() for part in nk.split(lazy, groups="site", seed=seed))
        assert (len(train), len(test), test["site"].nunique()) == (160, 40, 1)
        held.update(test["site"])
    assert len(held) > 1
    with pytest.raises(nk.NbkitError, match="one group"):
        nk.split(lazy, groups="one")


def test_a_split_does_not_leak_when_a_partitions_rows_come_in_a_new_order_each_time():
    import dask.dataframe

    frame, random = pd.DataFrame({"n": range(300), "y": [0, 1, 1] * 100}), np.random.default_rng(0)
    lazy = dask.dataframe.from_pandas(frame, npartitions=2)
    unsteady = lazy.map_partitions(lambda part: part.sample(frac=1, random_state=random), meta=frame[:0])
    train, test = (part.compute() for part in nk.split(unsteady, "y"))
    assert sorted([*train["n"], *test["n"]]) == list(range(300))
    assert test["y"].value_counts().to_dict() == {1: 40, 0: 20}


def test_a_split_spreads_equal_rows_over_both_parts():
    import dask.dataframe

    lazy = dask.dataframe.from_pandas(pd.DataFrame({"x": [0, 1] * 1000}), npartitions=1)
    assert 0.4 < nk.split(lazy)[1].compute()["x"].mean() < 0.6
