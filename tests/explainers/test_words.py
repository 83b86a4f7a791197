import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nbkit as nk

METHODS = pytest.mark.parametrize("method", ["lime", "shapley"])
ROWS = pd.DataFrame(
    {
        "review": ["the phone screen is SUPERB this month", "my order was broken after one week", None],
        "x": 0.0,
    }
)


@pytest.fixture(scope="module")
def reviews():
    rng = np.random.default_rng(0)
    plain = ["the", "phone", "screen", "is", "this", "month", "my", "order", "was", "after", "one", "week"]
    good = rng.random(400) < 0.5
    texts = [
        " ".join(rng.permutation([*rng.choice(plain, 7), "superb" if each else "broken"])) for each in good
    ]
    return pd.DataFrame({"review": texts, "x": rng.normal(size=400), "liked": np.where(good, "yes", "no")})


@METHODS
@pytest.mark.parametrize("learner", ["xgboost", "linear", "forest"])
def test_a_texts_reason_names_the_word_that_decides(reviews, method, learner):
    model = nk.train(
        reviews, "liked", learner=learner, params={} if learner == "linear" else {"n_estimators": 10}
    )
    explanation = nk.explain(model, ROWS, method=method)
    reasons = explanation.reasons(1)["reason_1"]
    assert "‘superb’" in reasons[0] and "‘broken’" in reasons[1]
    assert explanation.words().drop_duplicates("row")["word"].tolist() == ["superb", "broken"]
    assert explanation.dependence("review")["word"][:2].tolist() == ["superb", "broken"]
    assert explanation[1].notes == [] and "‘broken’" in explanation[1].sentences()[0]
    assert explanation[1].words().equals(nk.explain(model, ROWS.iloc[1], method=method).words())
    assert "… superb …" in explanation.to_html()


def reviews_of(rows):
    assert (rows["review"] != "").all()
    return rows["review"]


@pytest.mark.parametrize("engine", ["fast", "lime"])
def test_lime_weighs_a_pipelines_text_against_samples_that_are_not_empty(reviews, engine):
    pipeline = make_pipeline(FunctionTransformer(reviews_of), CountVectorizer(), LogisticRegression())
    explanation = nk.explain(
        nk.train(reviews, "liked", learner=pipeline), ROWS.iloc[0], engine=engine, features=1, samples=1024
    )
    (line,) = explanation.to_frame().itertuples()
    assert line.condition == "review has the word ‘superb’"
    assert (
        line.effect == pytest.approx(explanation.prediction - explanation.base, abs=0.06)
        and line.effect > 0.3
    )
    assert explanation.surrogate == pytest.approx(explanation.intercept + line.weight)


def test_free_text_has_no_effect_curve(reviews):
    with pytest.raises(nk.NbkitError, match="holds free text"):
        nk.train(reviews, "liked", learner="linear").effects("review")
