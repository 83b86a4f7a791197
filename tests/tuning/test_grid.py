import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import ParameterGrid

import nbkit as nk
from nbkit.tuning.sampling.grid import grid_lines, grid_points
from nbkit.tuning.sampling.ordering import ordered
from nbkit.tuning.trial import Trial

line = st.dictionaries(
    st.sampled_from("dcba"), st.lists(st.integers(0, 3), min_size=1, max_size=3), min_size=1
)


@given(st.lists(line, min_size=1, max_size=3))
def test_points_come_in_scikit_learns_order(grid):
    points = grid_points(grid_lines(grid))
    assert points == list(ParameterGrid(grid))


def test_values_may_be_typed_in_any_usual_way():
    grid = {"a": 1, "b": "text", "c": np.arange(1), "d": range(1), "e": {2}, "f": [(3, 4)], "g": None}
    assert grid_points(grid_lines(grid)) == [
        {"a": 1, "b": "text", "c": 0, "d": 0, "e": 2, "f": (3, 4), "g": None}
    ]


def test_a_list_of_dict_values_is_not_taken_for_a_data_sets_entry():
    assert len(grid_points(grid_lines({"kw_args": [{"columns": ["a"]}, {"columns": ["b"]}]}))) == 2
    assert grid_points(grid_lines({"iris": {"C": np.array([1.5])}}, "iris")) == [{"C": 1.5}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_data_sets_entry_replaces_all(encoding):
    grid = {"all": [{"k": [1, 2], "t": [0.1, 0.3]}, {"k": [3]}], "iris": [{"k": [2]}]}
    Path("grid.json").write_text(json.dumps(grid), encoding=encoding)
    assert grid_points(grid_lines("grid.json", "iris")) == [{"k": 2}]
    assert len(grid_points(grid_lines("grid.json", "wine"))) == 5


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "empty"),
        ([], "empty"),
        ({"max_depth": []}, "'max_depth' has no values"),
        (7, "dict of lists"),
        ({"rate": SimpleNamespace(rvs=None)}, "no quantiles"),
        ({name: range(1000) for name in "abcd"}, "1,000,000,000,000 points, and the limit is 100,000"),
        ("nowhere.json", "No file 'nowhere.json'"),
    ],
)
def test_a_bad_grid_is_refused(grid, message):
    with pytest.raises(nk.NbkitError, match=message):
        grid_lines(grid)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"k": [1,]}', "line 1 column"),
        ('{"k": [1], "k": [2]}', "twice"),
        ('{"iris": [{"k": [1]}]}', "no entry"),
    ],
)
def test_a_bad_grid_file_is_refused(text, message):
    Path("grid.json").write_text(text)
    with pytest.raises(nk.NbkitError, match=message):
        grid_lines("grid.json")


def test_the_middle_of_the_grid_goes_first_and_the_cheapest_last():
    points = grid_points(grid_lines({"max_depth": [1, 3, 5, 7, 9], "learning_rate": [0.01, 0.1, 1]}))
    order = [trial.params for trial in ordered([Trial(point, "n", {100: [0]}) for point in points], "median")]
    assert order[0] == {"max_depth": 5, "learning_rate": 0.1}
    assert order[-1] == {"max_depth": 1, "learning_rate": 1}
    assert sorted(map(str, order)) == sorted(map(str, points))
