import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.cluster import DBSCAN, KMeans
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

import nbkit as nk


def test_clusters_and_scores_equal_scikit_learns():
    rows = nk.example("wine").drop(columns="target")
    model = nk.train(rows, params={"n_clusters": 3})
    scaler = StandardScaler().fit(rows)
    points = scaler.transform(rows)
    kmeans = KMeans(3, n_init=10, random_state=0).fit(points)
    assert (model.task, model.labels) == ("clustering", [0, 1, 2])
    assert model.predict(rows).tolist() == kmeans.labels_.tolist()
    assert model.sizes.tolist() == np.bincount(kmeans.labels_).tolist()
    np.testing.assert_allclose(model.centres[rows.columns], scaler.inverse_transform(kmeans.cluster_centers_))
    expected = {"inertia": kmeans.inertia_}
    for name in ("silhouette", "davies_bouldin", "calinski_harabasz"):
        expected[name] = getattr(metrics, f"{name}_score")(points, kmeans.labels_)
    assert model.evaluate(rows, ["inertia"]).scores == pytest.approx(expected)
    assert model.scores == pytest.approx({"train-silhouette": expected["silhouette"]})


@pytest.mark.parametrize(
    ("learner", "params"), [("kmeans", {"n_clusters": 2}), (GaussianMixture(2, random_state=0), {})]
)
def test_centres_are_in_the_users_units_also_after_loading(learner, params):
    rows = pd.DataFrame(
        {
            "spend": [10, 20, 30, 1000, None, 1200],
            "plan": ["basic", "basic", "basic", "pro", "pro", "pro"],
            "since": pd.to_datetime(
                ["2020-01-01", "2020-01-03", "2020-01-02", "2024-06-01", "2024-06-02", "2024-06-03"]
            ),
        }
    )
    model = nk.train(rows, learner=learner, params=params)
    model = nk.load_model(model.save("clusters"))
    centre = model.centres.loc[model.predict(rows.iloc[4]).item()]
    assert centre.tolist() == [1100, "pro", pd.Timestamp("2024-06-02")]
    assert model.outputs(rows).argmax(axis=1).tolist() == model.predict(rows).tolist()


def test_what_is_not_a_clustering_says_so(make_table):
    rows = make_table()
    with pytest.raises(nk.NbkitError, match="DBSCAN has no predict"):
        nk.train(rows, learner=DBSCAN())
    with pytest.raises(nk.NbkitError, match="needs a target"):
        nk.train(rows, learner="forest")
    with pytest.raises(nk.NbkitError, match="with no target, the rows are clustered"):
        nk.train(rows, params={"max_depth": 3})
    with pytest.raises(nk.NbkitError, match="Only a clustering"):
        _ = nk.train(rows, "y", learner="linear").centres


@pytest.mark.parametrize(
    ("year", "dtype"), [(2024, "timestamp[us][pyarrow]"), (2024, "date32[pyarrow]"), (1500, "datetime64[s]")]
)
def test_centres_of_dates_of_any_dtype(year, dtype):
    days = pd.Series(np.array([f"{year}-{day}" for day in ("01-01", "01-03", "09-01", "09-03")], "M8[s]"))
    model = nk.train(pd.DataFrame({"day": days.astype(dtype)}), params={"n_clusters": 2})
    assert sorted(map(str, model.centres["day"])) == [f"{year}-01-02 00:00:00", f"{year}-09-02 00:00:00"]


class LeavesRowsOut(KMeans):
    def predict(self, X):
        return super().predict(X) - 1


@pytest.mark.parametrize(
    ("learner", "message"),
    [(IsolationForest(), "finds outliers"), (LeavesRowsOut(3), "out of every cluster")],
)
def test_rows_marked_minus_one_never_pass_for_the_last_cluster(make_table, learner, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.train(make_table().drop(columns="y"), learner=learner)
