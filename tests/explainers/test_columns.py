import datetime
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbkit as nk
from nbkit.compat.pandas import TEXT
from nbkit.data.columns.distributions import Distributions
from nbkit.data.levels.encoding import Encoding
from nbkit.data.levels.sampling import draw_samples

DAYS = pd.Series(pd.date_range("2024-01-01", periods=101))
KINDS = pd.DataFrame(
    {
        "int": np.arange(101),
        "small": np.arange(101, dtype=np.uint8),
        "nullable": pd.array([None, *range(100)]),
        "single": np.linspace(0, 1, 101, dtype=np.float32),
        "arrow": pd.array([None, *range(100)], dtype="int64[pyarrow]"),
        "flag": np.arange(101) % 2 == 0,
        "maybe": pd.array([None, *[True, False] * 50]),
        "text": pd.array([None, *"ab" * 50], dtype=TEXT),
        "objects": pd.Series([None, *"ab" * 50], dtype=object),
        "size": pd.Categorical([None, *"SL" * 50], list("SML"), ordered=True),
        "band": pd.cut(np.arange(101), 3),
        "month": DAYS.dt.to_period("M"),
        "day": DAYS.where(DAYS[0] < DAYS),
        "zoned": DAYS.dt.tz_localize("Europe/Paris"),
        "date": DAYS.dt.date,
        "iso": DAYS.astype("str"),
        "wait": DAYS - DAYS[0],
        "empty": np.nan,
    }
)


def encoding_of(frame):
    return Encoding(Distributions.from_frame(frame))


def conditions_of(column, values, name="x"):
    encoding = encoding_of(pd.DataFrame({name: column}))
    rows = encoding.encode(pd.DataFrame({name: values}))
    return encoding.conditions(rows, np.zeros((len(values), 1), dtype=int))[:, 0].tolist()


@pytest.mark.parametrize(
    ("column", "value", "condition"),
    [
        (["pro", "basic"], "pro", "x = pro"),
        (["pro", ""], "", "x = ''"),
        ([True, False], True, "x = True"),
        (["pro", None], None, "x is missing"),
        (range(19, 56), 30, "28 < x ≤ 37"),
        (range(19, 56), 99, "x > 46"),
        (range(19, 56), np.nan, "x is missing"),
        (range(19, 56), " ", "x is missing"),
        (range(19, 56), "30", "28 < x ≤ 37"),
        (np.arange(9) / 3, -np.inf, "x ≤ 0.6667"),
        (np.arange(9) / 3 * 1e30, 0, "x ≤ 6.667e+29"),
        (range(2000, 2010), 2001, "x ≤ 2002"),
        ([1.0, None], 1, "x = 1"),
        ([1.0, None], 2, "x is present"),
        (np.arange(9) * 1.23456e-5, 3e-5, "0.00002469 < x ≤ 0.00004938"),
        (1000 + np.arange(9) / 1000, 1000.003, "1000.002 < x ≤ 1000.004"),
        (np.arange(9) * 1.23456, 2.4691, "x ≤ 2.4691"),
        (np.arange(9, dtype=np.float32) / 10, np.float32(0.2), "x ≤ 0.2"),
        ([0] * 900 + list(range(100, 10_001, 100)), 0, "x = 0"),
        ([0] * 900 + list(range(100, 10_001, 100)), 9999, "x > 7525"),
        ([0.0] * 90 + [-4.5, -3.5, -2.5, -1.5, -0.5, -0.25, 1.5], -0.3, "-0.375 < x < 0"),
        (DAYS, "2024-02-01", "2024-01-26 < x ≤ 2024-02-20"),
        (DAYS, datetime.date(2023, 1, 1), "x ≤ 2024-01-26"),
        (DAYS.astype("str"), "2024-02-01", "2024-01-26 < x ≤ 2024-02-20"),
        (DAYS, None, "x is missing"),
        (DAYS + pd.Timedelta(hours=9), DAYS[0], "x ≤ 2024-01-26 09:00:00"),
        (DAYS.dt.tz_localize("Asia/Tokyo"), pd.Timestamp("2024-01-25 16:00Z"), "2024-01-26 < x ≤ 2024-02-20"),
        (DAYS - DAYS[0], pd.Timedelta(days=3), "x ≤ 25 days"),
    ],
)
def test_conditions_read_naturally(column, value, condition):
    assert conditions_of(column, [value]) == [condition]
    assert conditions_of(column, [value] * 2) == [condition] * 2


def test_a_numbered_column_is_not_mistaken_for_a_value():
    assert conditions_of(range(9), [3], name=0) == ["2 < column 0 ≤ 4"]


@given(
    st.lists(st.floats(-1e9, 1e9) | st.sampled_from([0.0, 0.123456789]), min_size=2, max_size=40),
    st.floats(-1e9, 1e9),
)
def test_a_condition_is_true_of_its_row_and_the_same_in_any_batch(column, other):
    values = [*column, other, *(float(f"{value:.4g}") for value in column)]
    for value, condition in zip(values, conditions_of(column, values), strict=True):
        assert conditions_of(column, [value]) == [condition]
        if condition != "x is present":
            assert eval(re.sub("≤", "<=", condition.replace("=", "==")), {"x": value}), (value, condition)


@pytest.mark.parametrize("rows", [KINDS, KINDS.iloc[[0]], KINDS.iloc[[50]]], ids=["all", "gaps", "one"])
def test_rows_survive_encoding(rows):
    encoding = encoding_of(KINDS)
    encoded = encoding.encode(rows)
    expected = rows.reset_index(drop=True).assign(
        objects=lambda f: f["objects"].where(f["objects"].notna(), np.nan)
    )
    pd.testing.assert_frame_equal(encoding.frame(encoded.values, encoded.unknown), expected)


def test_samples_have_the_training_dtypes_and_fall_in_their_levels():
    encoding = encoding_of(KINDS)
    values, levels = draw_samples(encoding.columns, 1024, seed=0)
    frame = encoding.frame(values, {})
    assert frame.dtypes.equals(KINDS.dtypes)
    assert (encoding.encode(frame).levels == levels).all()
    assert frame["day"].dropna().isin(DAYS).all()
    assert set(frame["int"]) == set(range(101))
    for column, drawn in zip(encoding.columns, levels, strict=True):
        fair = 1024 * column.counts / column.counts.sum()
        assert np.abs(np.bincount(drawn, minlength=len(fair)) - fair).max() < 1


def test_whole_numbers_with_gaps_get_whole_samples():
    encoding = encoding_of(pd.DataFrame({"x": [None, *range(30)]}))
    assert set(encoding.frame(draw_samples(encoding.columns, 512, 0)[0], {})["x"].dropna()) == set(range(30))


@pytest.mark.parametrize(
    "edit",
    [
        {"int": 2.5},
        {"int": None},
        {"small": 300},
        {"nullable": 0.5},
        {"text": "new"},
        {"size": "XL"},
        {"flag": "?"},
    ],
)
def test_a_value_that_the_training_dtype_cannot_hold_reaches_the_model_unchanged(edit):
    encoding, ((name, value),) = encoding_of(KINDS), edit.items()
    encoded = encoding.encode({**KINDS.iloc[5], **edit})
    decoded = encoding.frame(encoded.values, encoded.unknown)[name][0]
    assert pd.isna(decoded) if value is None else decoded == value


@pytest.mark.parametrize("edit", [{"int": "many"}, {"day": "03/04/2024"}, {"day": 7}, {"int": DAYS[0]}])
def test_a_value_of_another_kind_is_named(edit):
    ((name, value),) = edit.items()
    with pytest.raises(nk.NbkitError, match=f"Column '{name}' held .* hold '?{value}"):
        encoding_of(KINDS).encode({**KINDS.iloc[5], **edit})


@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "prepare": nk.Preparer(
                impute="median", scale=True, outliers="clip", encode="onehot", indicators=True
            )
        },
        {"prepare": nk.Preparer(impute=None, discretize="quantile", encode="ordinal")},
        {"params": {"booster": "gblinear"}},
        {"learner": "linear"},
    ],
)
def test_every_kind_of_column_is_scored_as_the_model_scores_it_also_after_loading(options):
    rng = np.random.default_rng(0)
    data = KINDS.apply(
        lambda column: column.sample(300, replace=True, random_state=rng).reset_index(drop=True)
    )
    data = data.assign(real=rng.normal(size=300), sparse=pd.arrays.SparseArray(rng.poisson(1, 300)))
    model = nk.train(data.assign(target=rng.normal(size=300)), "target", **options)
    odd = data.head(4).assign(
        int=[np.inf, np.nan, 2.5, -9], text=["new", None, "a", "b"], flag=[None, *[True] * 3]
    )
    for rows in (data, odd, odd.iloc[0]):
        explanation = nk.explain(model, rows, samples=256)
        assert np.ravel(explanation.prediction) == pytest.approx(model.predict(rows).to_numpy(), abs=1e-12)
    loaded = nk.load_model(model.save("model"))
    assert nk.explain(loaded, data).to_frame().equals(nk.explain(model, data).to_frame())


def test_arrow_decimals_are_numbers():
    prices = pd.Series([Decimal(cents) / 4 for cents in range(80)], dtype=pd.ArrowDtype(pa.decimal128(5, 2)))
    rows = pd.DataFrame({"price": prices, "dear": np.arange(80) >= 60})
    (term,) = nk.explain(nk.train(rows, "dear"), rows.iloc[-1]).terms()
    assert (term.condition, term.weight) == ("price > 14.81", pytest.approx(0.9, abs=0.1))


@pytest.mark.parametrize(
    ("times", "condition"),
    [
        (pd.period_range("2020-01", periods=60, freq="M"), "when > 2023-09"),
        (
            pd.date_range("2020-01-01", periods=60, freq="h", tz="Asia/Tokyo").astype(object),
            "when > 2020-01-02 11:",
        ),
    ],
    ids=["periods", "objects with a zone"],
)
def test_other_forms_of_dates_reach_the_model_unchanged(times, condition):
    rows = pd.DataFrame({"when": pd.Series(times, dtype=times.dtype), "y": np.arange(60.0)})
    rows.loc[3, "when"] = None
    model = nk.load_model(nk.train(rows, "y").save("model"))
    np.testing.assert_allclose(nk.explain(model, rows).prediction, model.predict(rows), atol=1e-5)
    (term,) = nk.explain(model, rows.iloc[-1]).terms()
    assert term.condition.startswith(condition)
    assert term.weight == pytest.approx(30, abs=3)
