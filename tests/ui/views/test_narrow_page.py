"""Results are legible in an output as narrow as JupyterLab's with its file browser open."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import nbkit as nk

pytestmark = pytest.mark.browser

QUIET = ["--disable-background-networking", "--disable-component-update"]

WIDTH, THREE_LINES = 570, 66
MEASURE = """() => [...document.querySelectorAll("body > div")].map(output => [
    Math.max(...[...output.querySelectorAll(".nk")].map(card => card.scrollWidth - card.clientWidth)),
    Math.max(...[...output.querySelectorAll("tbody tr")].map(row => row.offsetHeight)),
])"""


def test_nothing_is_cut_off_and_no_row_is_tall(adult):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    adult = adult.drop(columns="native-country")
    rows, test = adult.head(1000), adult.tail(200)
    model = nk.train(rows, "income", params={"n_estimators": 20})
    results = {
        "profile": nk.profile(rows, "income"),
        "column": nk.profile(rows, "income")["fnlwgt"],
        "preparer": nk.Preparer(outliers="clip").fit(rows),
        "search": nk.search(
            rows, "income", {"max_depth": [1, 3], "n_estimators": [20]}, cv=2, cluster="serial"
        ),
        "searches": nk.Workspace().searches,
        "evaluation": model.evaluate(test, by="sex"),
        "comparison": nk.compare({"one": model, "other": model}, test),
        "lime": nk.explain(model, test.iloc[0]),
        "shapley": nk.explain(model, test, method="shapley"),
        "effect": model.effects("occupation", test),
        "drift": model.drift(test.assign(age=test["age"] + 20)),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page()
        page.set_content(
            "".join(f'<div style="width:{WIDTH}px">{each._repr_html_()}</div>' for each in results.values())
        )
        measured = dict(zip(results, page.evaluate(MEASURE), strict=True))
        browser.close()
    assert {name: sizes for name, sizes in measured.items() if sizes[0] or sizes[1] > THREE_LINES} == {}
