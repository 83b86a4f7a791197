"""Whole numbers whose order says nothing about the target are categories in a search with no grid."""

import numpy as np
import pandas as pd
import pytest

import nbkit as nk
from nbkit.preparation.codes import code_columns
from nbkit.preparation.supervision import Supervision

LEVELS = np.arange(40)
EFFECTS = {
    "none": 0 * LEVELS,
    "a trend": LEVELS / 10,
    "a season": np.sin(LEVELS * np.pi / 6),
    "a threshold": LEVELS > 25,
    "one odd value": 5 * (LEVELS == 7),
}


def shops(seed=0, effect=None, noise=0.5):
    random = np.random.default_rng(seed)
    effect = random.normal(size=len(LEVELS)) if effect is None else effect
    shop, price = random.choice(LEVELS, 800), random.normal(size=800)
    sales = effect[shop] + price / 2 + random.normal(0, noise, 800)
    return pd.DataFrame({"shop": shop, "price": price, "sales": sales})


def found(data, task=None, times=None):
    return code_columns(data.drop(columns="sales"), Supervision(data["sales"], task), times)


@pytest.mark.parametrize("noise", [0.01, 1])
def test_only_an_effect_without_order_makes_codes(noise):
    for seed in range(10):
        assert found(shops(seed, noise=noise)) == ["shop"]
        assert [name for name, effect in EFFECTS.items() if found(shops(seed, effect, noise))] == []


def test_codes_with_gaps_and_of_classes():
    data = shops()
    assert found(data.assign(shop=data["shop"].where(data.index % 9 > 0))) == ["shop"]
    assert found(data.assign(shop=data["shop"].astype("Int64").where(data.index % 9 > 0))) == ["shop"]
    assert found(data.assign(sales=pd.qcut(data["sales"], 3, labels=False)), "classification") == ["shop"]
    assert found(data.assign(shop=data["shop"] + 0.5)) == []


def test_values_that_later_rows_will_not_have_are_no_codes():
    data = shops()
    assert found(data, times=np.arange(800.0)) == ["shop"]
    assert found(data, times=data["shop"].to_numpy(float)) == []


def test_the_default_search_uses_them_and_takes_new_rows_as_they_come():
    data, quick = shops(), {"cv": 2, "progress": False, "time": False, "groups": False}
    with pytest.warns(nk.NbkitWarning, match="'shop' were used as categories"):
        result = nk.search(data, "sales", **quick)
    as_numbers = nk.search(data, "sales", prepare={}, **quick)
    assert (data["shop"].dtype, as_numbers.notes) == (np.int64, [])
    assert result.best_score < as_numbers.best_score
    model = result.best_model
    for dtype in (float, str, "category"):
        assert model.predict(data.astype({"shop": dtype})).equals(model.predict(data))
    assert model.effects("shop").to_frame()["value"].astype(int).is_monotonic_increasing
