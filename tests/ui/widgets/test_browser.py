"""The widgets in a real JupyterLab."""

import shutil

import pytest
from playwright.sync_api import expect

import nbkit as nk
from tests.support import wait_until
from tests.ui.widgets.lab import jupyter_lab

pytestmark = [pytest.mark.browser, pytest.mark.timeout(600)]
expect.set_options(timeout=120_000)

MARKUP, DOLLARS = "<img src=x>", "$x$"
# Once a point has completed, fits wait while the file "hold" exists. So the search is surely mid-run, however
# fast the machine is. With one core it stays in the kernel, where the gate is.
GATE = """
import os, time
from nbkit.tuning.execution.worker import Worker

def gated(self, batch, call=Worker.__call__):
    while os.path.exists("hold") and bench.run and bench.run.progress.statuses["completed"]:
        time.sleep(0.05)
    return call(self, batch)

Worker.__call__, os.environ["LOKY_MAX_CPU_COUNT"] = gated, "1"
"""
# While the file "hold" exists, the first fits are too slow to be sent in batches, and the rest wait.
SLOW_SEARCH = f"""
import os, time
import nbkit as nk
from sklearn.linear_model import Ridge

class Slow(Ridge):
    fits = 0

    def fit(self, X, y):
        Slow.fits += 1
        while os.path.exists("hold"):
            time.sleep(0.25)
            if Slow.fits <= 8:
                break
        return super().fit(X, y)

open("hold", "w").close()
table = nk.example("diabetes")
options = dict(learner=Slow(), cv=2, stopping=None, cluster="serial")
odd = dict(solver=["auto", {DOLLARS + MARKUP!r}])
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with jupyter_lab(tmp_path_factory.mktemp("lab"), chromium) as lab:
        yield lab


def assert_plain_text(area, *texts):
    for text in texts:
        expect(area).to_contain_text(text)
    assert area.locator("img[src=x], mjx-container").count() == 0


def open_tab(bench, name):
    bench.locator(".lm-TabBar-tab", has_text=name).click()
    panel = bench.locator(f".nk-{name.lower()}")
    expect(panel).to_be_visible()
    return panel


def test_the_whole_job_by_clicking(lab):
    churn = nk.example("churn").head(1000)
    names = {"support_calls": MARKUP, "tenure_months": DOLLARS, "churn": f"{MARKUP}{DOLLARS}?"}
    churn.rename(columns=names).to_csv(lab.path.with_name("customers.csv"), index=False)
    bench = lab.start("import nbkit as nk\nbench = nk.workbench()\nbench")

    data = open_tab(bench, "Data")
    data.locator(".nk-source input").fill("customer.csv")
    data.locator(".nk-load").click()
    expect(data.locator(".nk-error")).to_contain_text("Did you mean 'customers.csv'?")
    data.locator(".nk-source input").fill("customers.csv")
    data.locator(".nk-source input").press("Enter")
    expect(data).to_contain_text("Profile")
    data.locator(".nk-drop select").select_option("region")
    assert_plain_text(data.locator(".nk-wide"), MARKUP, DOLLARS)

    prepare = open_tab(bench, "Prepare")
    prepare.locator(".nk-outliers select").select_option("clip them")
    assert_plain_text(prepare.locator("table"), "clipped to", MARKUP, DOLLARS)

    search = open_tab(bench, "Search")
    grid = "max_depth = 2, 4, 6\nlearning_rate = 0.01, 0.03, 0.1\nn_estimators = 50, 300"
    search.locator(".nk-grid textarea").fill(grid)
    expect(search.locator(".nk-size")).to_contain_text("18 points × 5 folds = 90 fits")
    lab.printed(GATE)
    (hold := lab.path.with_name("hold")).touch()
    search.locator(".nk-start").dblclick()
    expect(search.locator(".nk-leaderboard")).to_contain_text("best")
    threads = "import threading\nnames = [thread.name for thread in threading.enumerate()]"
    assert lab.printed(f"{threads}\nprint(bench.run.state, names.count('nbkit-search'))") == "running 1"
    search.locator(".nk-stop").click()
    expect(search.locator(".nk-status")).to_contain_text("Stopped after")
    assert (
        lab.printed("bench.wait()\nprint(bench.result.statuses['pending'] > 0, bench.model)") == "True None"
    )
    hold.unlink()
    search.locator(".nk-resume").click()
    expect(search.locator(".nk-status")).to_contain_text("Finished after")
    expect(search.locator(".nk-heat-map")).to_be_visible()

    model = open_tab(bench, "Model")
    assert_plain_text(model, "Confusion matrix", MARKUP, DOLLARS)
    model.locator(".nk-register").click()
    expect(model.locator(".nk-kept")).to_contain_text("Registered as model v1")

    explain = open_tab(bench, "Explain")
    explain.locator(".nk-mistakes select").select_option(index=0)
    explain.locator(".nk-label select").select_option("yes")
    explain.locator(".nk-column select").select_option(MARKUP)
    # The kernel fills the box in, which must not come after the typing.
    panel = "bench.explain_panel"
    wait_until(lambda: lab.printed(f"bench.wait()\nprint({panel}.column.value)") == MARKUP)
    expect(explain.locator(".nk-value input")).to_have_value(lab.printed(f"print({panel}.new_value.value)"))
    explain.locator(".nk-value input").fill("7")
    explain.locator(".nk-value input").press("Enter")
    assert_plain_text(explain.locator(".nk-changes"), "with your edits", MARKUP)
    assert_plain_text(explain.locator(".nk-why"), MARKUP, DOLLARS)

    bench.locator(".nk-show-code:visible").click()
    listing = bench.locator(".nk-code pre")
    assert_plain_text(listing, f"row[{MARKUP!r}] = 7", DOLLARS)
    assert_plain_text(bench)
    code = listing.inner_text()
    summary = "print({0}result.best_params, repr({0}result.best_score), {0}explanation.prediction)"
    clicked = lab.printed(summary.format("bench."))
    closing = f"bench.close()\n{threads}\nprint([name for name in names if name.startswith('nbkit')])"
    assert lab.printed(closing) == "[]"

    lab.restart()
    lab.printed("import os\nos.environ['NBKIT_HOME'] = 'no-journal'\nassert 'bench' not in dir()")
    lab.printed(code)
    assert lab.printed(summary.format("")) == clicked


def test_a_bare_search_stops_and_turns_into_saved_output(lab):
    lab.printed(SLOW_SEARCH)
    source = "run = nk.start_search(table, 'target', dict(alpha=range(1, 20), **odd), **options)\nrun"
    output = lab.start(source)
    assert_plain_text(output.locator(".nk-leaderboard"), "best", DOLLARS + MARKUP)
    expect(output.locator(".nk-curves")).to_be_visible()
    assert lab.printed("print(run.state)") == "running"
    output.locator(".nk-halt").click()
    expect(output.locator(".nk-live")).to_have_count(0)
    # Once a later output has been typeset, MathJax has also been over this one.
    expect(
        lab.start("from IPython.display import HTML\nHTML('$y$')").locator("mjx-container")
    ).to_be_visible()
    assert_plain_text(output, "Stopped after", DOLLARS + MARKUP)
    [kept] = next(cell for cell in lab.saved().cells if cell.source == source).outputs
    assert sorted(kept.data) == ["text/html", "text/plain"]
    assert all(part in kept.data["text/html"] for part in ("Stopped after", "<table", "data:image/png"))


def test_the_live_view_names_a_slow_fit(lab):
    lab.printed(SLOW_SEARCH)
    output = lab.start("run = nk.start_search(table, 'target', dict(alpha=range(50, 60)), **options)\nrun")
    expect(output.locator(".nk-troubles")).to_contain_text("Slow: alpha=5", timeout=60_000)
    lab.path.with_name("hold").unlink()
    expect(output).to_contain_text("Finished after")
    expect(output).not_to_contain_text("Slow:")


def test_a_blocking_search_shows_progress_and_no_stop_button(lab):
    lab.printed(SLOW_SEARCH)
    output = lab.start("nk.search(table, 'target', dict(alpha=range(1000, 1016)), **options)")
    expect(output.locator(".nk-status")).to_contain_text("interrupt the kernel to stop")
    expect(output.locator(".nk-halt")).to_be_hidden()
    lab.path.with_name("hold").unlink()
    expect(output).to_contain_text("Best: rmse")
    expect(output.locator(".nk-live")).to_have_count(0)

    lab.printed(SLOW_SEARCH)
    output = lab.start("nk.search(table, 'target', dict(alpha=range(2000, 2016)), **options)")
    expect(output.locator(".nk-leaderboard")).to_contain_text("best")
    lab.command("notebook:interrupt-kernel")
    expect(output).to_contain_text("Run the same call again")
    expect(output).to_contain_text("Stopped after")
