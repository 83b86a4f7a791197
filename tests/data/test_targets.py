import pandas as pd
import pytest

from nbkit.data.columns.targets import infer_task, labelled_rows
from nbkit.errors import InputError, NbkitWarning


@pytest.mark.parametrize(
    "values",
    [list("abc"), [True, False], [0.5, 1.5], range(10), [1.0, None, 2, 3], pd.Categorical(range(50))],
)
def test_classification(values):
    assert infer_task(pd.Series(values)) == "classification"


@pytest.mark.parametrize("values", [range(11), [0.5, 1, 2]])
def test_regression(values):
    assert infer_task(pd.Series(values)) == "regression"


def test_rows_with_no_target_are_left_out_and_counted():
    data = pd.DataFrame({"y": ["a", None, "b", None]})
    with pytest.warns(NbkitWarning, match="Left out 2 rows .* 'y'"):
        assert labelled_rows(data, "y").index.tolist() == [0, 2]


@pytest.mark.parametrize(("values", "message"), [(["a", None, "a"], "constant.*'a'"), ([None], "empty")])
def test_a_target_must_vary(values, message):
    with pytest.raises(InputError, match=message):
        labelled_rows(pd.DataFrame({"y": values}), "y")
