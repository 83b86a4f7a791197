import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.svm import LinearSVC

import nbkit as nk
from nbkit.ui.plots import png

PICTURES = {
    "binary": ["confusion", "roc", "precision_recall", "calibration"],
    "multiclass": ["confusion", "roc", "precision_recall", "calibration"],
    "regression": ["predicted", "residuals"],
}


@pytest.mark.parametrize("kind", PICTURES)
def test_the_baseline_is_scikit_learns_dummy_fitted_on_the_training_rows(make_table, kind):
    rows, test = make_table(kind), make_table(kind, seed=1, rows=80)
    dummy = nk.train(rows, "y", learner=DummyRegressor() if kind == "regression" else DummyClassifier())
    evaluation = nk.train(rows, "y", learner="linear").evaluate(test)
    assert evaluation.baseline == pytest.approx(dummy.evaluate(test).scores)
    assert evaluation.to_frame().columns.tolist() == ["score", "baseline", "better"]
    assert evaluation.notes == []
    assert "no better than the baseline" in repr(dummy.evaluate(test))


def test_tables_by_class_and_by_row(make_table):
    rows = make_table("multiclass").set_axis(range(600, 0, -2))
    model = nk.train(rows, "y", learner="linear")
    evaluation, predicted = model.evaluate(rows), model.predict(rows)
    np.testing.assert_array_equal(evaluation.confusion_matrix(), sk.confusion_matrix(rows["y"], predicted))
    expected = np.transpose(sk.precision_recall_fscore_support(rows["y"], predicted, average=None))
    np.testing.assert_allclose(evaluation.by_class()[["precision", "recall", "f1", "rows"]], expected)
    worst = evaluation.predictions()["error"].idxmax()
    chance = model.predict_proba(rows).loc[worst, rows.loc[worst, "y"]]
    assert evaluation.predictions().loc[worst].tolist() == [rows["y"][worst], predicted[worst], 1 - chance]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_rows_of_one_class_have_no_auc_and_a_note(make_table, kind):
    rows = make_table(kind)
    model = nk.train(rows, "y", learner="linear")
    evaluation = model.evaluate(rows[rows["y"] == model.labels[0]])
    assert np.isnan(evaluation.scores["auc"])
    assert f"have no {model.labels[1]!r}" in evaluation.notes[0]
    assert png(evaluation.plot().figure)


def test_adults_test_file_gets_its_labels_named(adult, tables):
    model = nk.train(adult, "income", params={"n_estimators": 3})
    test = nk.load(tables / "adult.test", names=tables / "adult.columns")
    with pytest.raises(
        nk.NbkitError, match=r"never saw: '<=50K\.', '>50K\.' \(16,281 rows\).*'<=50K', '>50K'"
    ):
        model.evaluate(test)


def test_compare_scores_every_model_on_the_same_rows(make_table):
    rows, test = make_table(), make_table(seed=1)
    test.loc[0, "y"] = None
    models = [nk.train(rows, "y", learner=each) for each in ("linear", LinearSVC())]
    models.append(nk.train(rows, "y", learner="linear", metric="f1_macro", params={"C": 0.01}))
    with pytest.warns(nk.NbkitWarning, match="Left out 1 row") as caught:
        table = nk.compare(models, test, ["matthews_corrcoef"])
    assert len(caught) == 1
    assert table.index.tolist() == ["linear 1", "LinearSVC", "linear 2"]
    for name, model in zip(table.index, models, strict=True):
        assert (
            table.loc[name].dropna().to_dict()
            == model.evaluate(test[1:], ["f1_macro", "matthews_corrcoef"]).scores
        )
    assert nk.compare({"mine": models[0]}, rows).index.tolist() == ["mine"]


def test_compare_refuses_what_cannot_be_compared(make_table):
    rows = make_table()
    models = [nk.train(rows, target, learner="linear") for target in ("y", "x")]
    with pytest.raises(nk.NbkitError, match="different questions"):
        nk.compare(models, rows)
    for bad in ([], ["linear"], models[0]):
        with pytest.raises(nk.NbkitError, match="a list or a dict of models"):
            nk.compare(bad, rows)


@pytest.mark.parametrize("kind", PICTURES)
def test_users_text_stays_text_in_every_view(make_table, kind):
    labels = {"binary": ["_<b>", "$\\x$"], "multiclass": ["_<b>", "$\\x$", "c"]}.get(kind)
    rows = make_table(kind, labels=labels).rename(columns={"x": "<b>$\\x$", "y": "<b>$\\y$"})
    model = nk.train(rows, "<b>$\\y$", params={"n_estimators": 3}, validation=0.2)
    evaluation = model.evaluate(rows)
    for result, kinds in ((model, ["curves", "importance"]), (evaluation, PICTURES[kind])):
        assert "<b>" not in result._repr_html_()
        assert "&lt;b&gt;" in result._repr_html_()
        figure = result.plot().figure
        assert len(figure.axes) == len(kinds)
        assert png(figure, dpi=20)
        for name, panel in zip(kinds, figure.axes, strict=True):
            ax = Figure().subplots()
            assert result.plot(ax, kind=name) is ax
            assert ax.get_title("left") == panel.get_title("left")
    with pytest.raises(nk.NbkitError, match="Did you mean 'curves'"):
        model.plot(kind="curve")


def test_plots_draw_the_numbers(make_table):
    rows = make_table()
    model = nk.train(rows, "y", params={"n_estimators": 5}, validation=0.2)
    curves = model.plot(Figure().subplots(), kind="curves").lines
    np.testing.assert_array_equal([line.get_ydata() for line in curves], model.curves.T)
    evaluation = model.evaluate(rows)
    false, true = evaluation.plot(Figure().subplots(), kind="roc").lines[0].get_data()
    assert np.trapezoid(true, false) == pytest.approx(evaluation.scores["auc"])
    legend = evaluation.plot(Figure().subplots(), kind="precision_recall").get_legend()
    assert legend.get_texts()[0].get_text() == f"yes: {evaluation.scores['aucpr']:.4g}"
    assert legend.get_title().get_text() == "aucpr"


def test_a_clustering_shows_its_centres_and_sizes(make_table):
    rows = make_table().rename(columns={"x": "<b>"})
    model = nk.train(rows, params={"n_clusters": 3})
    assert "&lt;b&gt;" in model._repr_html_()
    assert "silhouette" in model.evaluate(rows)._repr_html_()
    for result in (model, model.evaluate(rows)):
        assert [bar.get_height() for bar in result.plot().patches] == model.sizes.tolist()
