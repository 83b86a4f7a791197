import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import nbkit as nk

EVIL = "<script>alert(1)</script>"
SECTIONS = ["What is predicted", "How well it does", "How it was tested", "Segments", "What drives it"]


def table(kind, rows, seed):
    """The model can know nothing of the segment ``dark``."""
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, rows))
    plan = random.choice([EVIL, "plain", "dark"], rows)
    signal = np.where(plan == "dark", 3 * noise, 2 * x + (plan == "plain") + noise / 3)
    labels = {"binary": ["no", f"yes{EVIL}"], "multiclass": ["a", "b", EVIL]}.get(kind)
    y = np.array(labels)[np.digitize(signal, [0, 2][: len(labels) - 1])] if labels else signal
    frame = pd.DataFrame(
        {f"x{EVIL}": x + 1000, "plan": plan, "name": [f"person{seed}-{at}" for at in range(rows)]}
    )
    return frame.set_axis([f"row{at}" for at in range(rows)]).assign(
        **{} if kind == "clustering" else {"y": y}
    )


def text_of(page):
    return re.sub(r"<style>.*?</style>|<[^>]*>", " ", page)


@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression", "clustering"])
def test_the_page_stands_alone_and_holds_rows_only_if_asked(kind):
    rows, test = table(kind, 400, 0), table(kind, 600, 1)
    model = (
        nk.train(rows, params={"n_clusters": 3}) if "y" not in rows else nk.train(rows, "y", learner="linear")
    )
    page = nk.report(model, test, "out/page.html")
    assert Path("out/page.html").read_text("utf-8") == page == nk.report(model, test)
    assert not re.search(r"<script|<link|<img|https?:|\bnan\b|person1|row\d", page)
    assert "&lt;script&gt;" in page
    headings = [name for name in SECTIONS if name != "Segments" or kind != "clustering"]
    assert re.findall("<h2>(.*?)</h2>", page) == [*headings, "Examples", "Limits"]
    assert page._repr_html_() in page
    assert re.search(r"row\d", nk.report(model, test, include_rows=True))


def test_the_page_gives_the_evaluations_figures_and_the_weak_segment():
    rows, test = nk.split(table("binary", 2500, 0).drop(columns="name"), "y", test_size=0.5)
    model = nk.train(rows, "y", params={"n_estimators": 10}).with_threshold(0.4, costs={"fn": 3, "fp": 2})
    text, evaluation = text_of(nk.report(model, test)), model.evaluate(test)
    for figure in (
        f"finds {evaluation.scores['recall']:.0%}",
        "{:.0%} to {:.0%}".format(*evaluation.intervals["auc"]),
        f"costs {evaluation.scores['cost']:.3g} a row",
        f"{evaluation.confusion_matrix().iloc[1, 0]} missed",
        "from 40% up",
        "held out at random",
        "too much for that to be luck",
        "worse than usual where “plan” is “dark”.",
    ):
        assert figure in text
    assert "those that the model learned from" in repr(nk.report(model, rows))


def test_a_useless_model_is_called_so():
    rows, test = (table("binary", 300, seed).drop(columns="name") for seed in (0, 1))
    assert "do not show that it does better" in repr(
        nk.report(nk.train(rows, "y", learner=DummyClassifier()), test)
    )


@pytest.mark.parametrize("rows", [1, 12, 100])
def test_small_tests_and_learners_without_probabilities(rows):
    model = nk.train(table("binary", 200, 0).drop(columns="name"), "y", learner=LinearSVC())
    page = nk.report(model, table("binary", rows, 1), by="name", title="<b>")
    assert "so its figures are rough" in page
    assert not re.search(r"person1|\bnan\b", page)
    assert "<h1>&lt;b&gt;</h1>" in page


def test_bad_input_leaves_no_file():
    rows = table("regression", 100, 0).drop(columns="name")
    model = nk.train(rows, "y", learner="linear")
    for arguments, message in (
        ((model, rows.drop(columns="y")), "true values"),
        ((rows, model), "not a DataFrame"),
    ):
        with pytest.raises(nk.NbkitError, match=message):
            nk.report(*arguments, "page.html")
    assert not Path("page.html").exists()


@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
def test_it_leads_with_exact_contributions_where_the_model_has_them():
    rows = table("regression", 200, 0)
    linear, forest = (nk.train(rows, "y", learner=each) for each in ("linear", "forest"))
    x, plan = rows.iloc[:, 0], rows["plan"]
    middle = rows.assign(**{x.name: x.mean()})
    parts = [
        linear.predict(rows) - linear.predict(middle),
        linear.predict(middle) - linear.predict(middle).mean(),
    ]
    sizes = [each.abs().mean() for each in parts]
    text = " ".join(text_of(nk.report(linear, rows)).split())
    assert f"{plan.name} {sizes[1] / sum(sizes):.0%}" in text and "LIME" in text
    assert "scrambling" in nk.report(forest, rows)


@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
def test_a_regression_without_a_miss_gets_no_range_and_no_verdict():
    rows = pd.DataFrame({"x": np.arange(60) % 4, "y": np.arange(60) % 4 * 2.5})
    model = nk.train(rows, "y", learner=DecisionTreeRegressor(), task="regression")
    text = text_of(nk.report(model, rows))
    assert "score too much alike" in text
    assert "0 to 0" not in text and "better than guessing" not in text
