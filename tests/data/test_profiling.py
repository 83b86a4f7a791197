import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score

import nbkit as nk
from nbkit.data.columns.summaries import summarize

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")

FILES = [
    "adult.data",
    "adult.test",
    "bank.csv",
    "winequality-white.csv",
    "AirQualityUCI.csv",
    "auto-mpg.data",
]
FILES += ["day.csv", "Concrete_Data.xls", "penguins_raw.csv", "housing.csv"]
FILES += ["iris.arff", "glass.arff", "vote.arff", "credit-g.arff"]


def flagged(report, kind):
    return [flag.column for flag in report.flags if flag.kind == kind]


@pytest.fixture
def noise():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=list("abcd"))


@pytest.mark.parametrize("file", FILES)
def test_statistics_equal_pandas(tables, file):
    data = nk.load(tables / file)
    report = nk.profile(data, data.columns[-1])
    table = report.to_frame()
    assert " ".join(table) == "kind count missing distinct mean std min median max mode"
    assert report.duplicates == data.duplicated().sum()
    assert report.notes == data.attrs["load_notes"]
    for name, column in data.items():
        row = table.loc[name]
        assert row[["count", "missing", "distinct"]].tolist() == [
            column.count(),
            column.isna().sum(),
            column.nunique(),
        ]
        assert row["mode"] == column.mode()[0]
        if column.dtype.kind in "if":
            keys = ["mean", "std", "min", "median", "max"]
            assert row[keys].tolist() == pytest.approx(column.agg(keys).tolist(), rel=1e-12)
        if column.dtype.kind == "M":
            assert row[["min", "median", "max"]].tolist() == [column.min(), column.median(), column.max()]
        if row["kind"] == "category":
            assert report[name].vocabulary.to_dict() == column.value_counts()[lambda n: n > 0].to_dict()


def test_real_tables_raise_their_known_flags(tables):
    days = nk.profile(nk.load(tables / "day.csv"), "cnt")
    assert (flagged(days, "id"), flagged(days, "formula")) == (["instant"], ["casual", "registered"])
    air = nk.load(tables / "AirQualityUCI.csv")
    report = nk.profile(air, "C6H6(GT)")
    assert flagged(report, "gap code") == list(air.select_dtypes("number"))
    assert flagged(report, "near-copy") == ["PT08.S2(NMHC)"]
    penguins = nk.profile(nk.load(tables / "penguins_raw.csv"), "Species")
    assert (flagged(penguins, "constant"), flagged(penguins, "text")) == (["Region", "Stage"], ["Comments"])


@pytest.mark.parametrize("name", ["iris", "wine", "diabetes", "breast_cancer"])
def test_clean_tables_raise_no_false_alarm(name):
    assert {flag.kind for flag in nk.profile(nk.example(name), "target").flags} <= {"duplicates"}


def test_histograms_equal_numpys(noise):
    counts, edges = np.histogram(noise["a"], bins=20)
    histogram = nk.profile(noise)["a"].histogram
    assert (histogram.tolist(), histogram.index.tolist()) == (counts.tolist(), pytest.approx(edges[:-1]))
    assert nk.profile(pd.DataFrame({"n": [1, 1, 2, 4]}))["n"].histogram.to_dict() == {1: 2, 2: 1, 3: 0, 4: 1}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_relation_is_the_adjusted_r2_of_group_means(noise, task):
    y = noise["a"] + noise["b"]
    y = pd.qcut(y, 3, labels=list("xyz")) if task == "classification" else y
    data = pd.DataFrame({"group": pd.qcut(noise["a"], 5, labels=list("vwxyz")), "y": y})
    truth = pd.get_dummies(y, dtype=float) if task == "classification" else y
    means = truth.groupby(data["group"], observed=True).transform("mean")
    plain = r2_score(truth, means, multioutput="variance_weighted")
    assert nk.profile(data, "y")["group"].relation == pytest.approx(1 - (1 - plain) * 599 / 595)


def test_relations_see_curves_and_gaps_but_not_noise(noise):
    y = noise["a"].abs()
    data = noise.assign(y=y, b=noise["b"].mask(y > 0.7), d=[f"g{n % 200}" for n in range(600)])
    relations = nk.profile(data, "y").relations
    assert relations["a"] > 0.9
    assert relations["b"] > 0.5
    assert relations[["c", "d"]].max() < 0.1


def test_near_copies_are_flagged(noise):
    y = noise["a"] > 1.5
    data = noise.assign(y=y, a=y + noise["b"] / 100, word=y.map({True: "gone", False: "here"}))
    assert flagged(nk.profile(data, "y"), "near-copy") == ["a", "word"]
    y = noise["a"] > 0
    assert flagged(nk.profile(pd.DataFrame({"y": y, "c": y ^ (y.index < 12)}), "y"), "near-copy") == ["c"]
    price = np.exp(2 * noise["a"])
    data = noise.assign(y=price, b=price * 1.2 + noise["b"] / 10)
    assert flagged(nk.profile(data, "y"), "near-copy") == ["a", "b"]


def test_flags_of_the_table_and_the_target(noise):
    data = noise.assign(
        y=["a"] * 570 + ["b"] * 20 + [None] * 10, same=1, void=None, d=noise["d"].where(noise["d"] > 1)
    )
    data.loc[0, "c"] = np.inf
    report = nk.profile(pd.concat([data, data.head(3)]), "y")
    assert report.findings[:3] == [
        "Rows with no target, which training leaves out: 10 of 603.",
        "Imbalanced classes: 'b' has 20 rows (3.4%), 'a' has 573 rows (96.6%).",
        "Duplicate rows: 3 of 603.",
    ]
    kinds = ["constant", "empty", "sparse", "infinite"]
    assert [flagged(report, kind) for kind in kinds] == [["same"], ["void"], ["d"], ["c"]]
    assert flagged(nk.profile(data, "same"), "constant target") == ["same"]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(20, 80), 999, 999], ["999 in 2 rows"]),
        ([*range(20, 80), 9999], ["9999 in 1 row"]),
        ([-999, -999, *range(-5, 30), 999.9, 999.9], ["-999 in 2 rows", "999.9 in 2 rows"]),
        ([-200, -200, *range(2, 2000, 7)], ["-200 in 2 rows"]),
        ([-1] * 9 + [*range(30)], ["-1 in 9 rows"]),
        ([*range(100)] * 2, []),
        ([*range(-1, 9)] * 5, []),
        ([-1, 0, 1] * 9, []),
        ([*range(-200, 200, 10)] * 2, []),
        ([99, 199, 499, 799, 999] * 9, []),
    ],
)
def test_gap_codes(values, codes):
    flags = nk.profile(pd.DataFrame({"x": values})).flags
    assert [flag.detail for flag in flags if flag.kind == "gap code"] == codes


@given(
    st.lists(
        st.tuples(st.sampled_from([0.0, 1.0, None]), st.sampled_from(["a", "b", None]), st.booleans()),
        min_size=1,
    )
)
def test_duplicates_equal_pandas(rows):
    data = pd.DataFrame(rows)
    report = nk.profile(data, target=2)
    assert report.duplicates == data.duplicated().sum()
    assert report.relations.between(0, 1).all()


def test_a_large_table_says_that_relations_are_estimated():
    x = np.random.default_rng(0).normal(size=(60_000, 2))
    report = nk.profile(pd.DataFrame({"x": x[:, 0], "y": x.sum(axis=1)}), "y")
    assert report["x"].relation == pytest.approx(0.5, abs=0.01)
    assert "estimated from 50,000 rows" in report._repr_html_()


def test_chunks_give_the_same_statistics():
    data = nk.example("churn")
    summaries = [summarize(c.iloc[:1000]).merge(summarize(c.iloc[1000:])) for _, c in data.items()]
    pd.testing.assert_frame_equal(
        nk.Profile.from_summaries(summaries, None).to_frame(), nk.profile(data).to_frame()
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_changes_nothing(noise, unit):
    data = noise.assign(y=noise["a"] + noise["b"] ** 2)
    plain, scaled = nk.profile(data, "y"), nk.profile(data * unit, "y")
    pd.testing.assert_series_equal(scaled.relations, plain.relations)
    assert scaled["a"].std / unit == pytest.approx(data["a"].std())


def test_arrow_dtypes_give_the_same_profile():
    data = nk.example("churn").head(300)
    arrow = data.convert_dtypes(dtype_backend="pyarrow")
    pd.testing.assert_series_equal(nk.profile(arrow, "churn").relations, nk.profile(data, "churn").relations)


def test_unknown_names(noise):
    with pytest.raises(nk.NbkitError, match="Did you mean 'a'"):
        nk.profile(noise, "A")
    with pytest.raises(nk.NbkitError, match="Did you mean 'a'"):
        nk.profile(noise)["A"]


def test_row_numbers_from_any_start_are_flagged_and_years_are_not():
    report = nk.profile(pd.DataFrame({"loan_ref": range(100_001, 100_401)}))
    assert report.findings == ["Looks like a row id: 'loan_ref' (it counts up)."]
    assert "loan_ref" in report
    assert "other" not in report
    assert nk.profile(pd.DataFrame({"year": range(1800, 2025)})).findings == []


@pytest.mark.parametrize("target", ["y", "price"])
@pytest.mark.parametrize("lazy", [False, True])
def test_numbers_held_as_text_are_profiled_as_those_numbers(target, lazy):
    random = np.random.default_rng(0)
    numbers = pd.DataFrame({"price": random.integers(500, 9000, 300).astype(float)})
    numbers["y"] = numbers["price"] / 1000 + random.normal(size=300)
    numbers.loc[7, "price"] = np.nan
    text = numbers.assign(price=numbers["price"].map("${:,.0f}".format, na_action="ignore"))
    report, expected = (nk.profile(dd.from_pandas(t, 2) if lazy else t, target) for t in (text, numbers))
    assert report["price"].kind == "numeric" and report["price"].max == numbers["price"].max()
    assert report.relations.iloc[0] > 0.8 and report.flags == expected.flags
    pd.testing.assert_series_equal(report.relations, expected.relations)
