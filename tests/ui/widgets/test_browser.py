"""The widgets in a real JupyterLab, and in Notebook 7."""

import shutil

import ipywidgets
import pytest
from playwright.sync_api import expect

import nbkit as nk
from tests.support import wait_until
from tests.ui.widgets.clicking import dated_table
from tests.ui.widgets.lab import jupyter_lab

pytestmark = [pytest.mark.browser, pytest.mark.timeout(600)]
expect.set_options(timeout=120_000)

MARKUP, DOLLARS = "<img src=x>", "$x$"
SMALL_GRID = "max_depth = 1, 2, 3, 4\nn_estimators = 20"
THREADS = "[each.name for each in __import__('threading').enumerate()]"
# Once a point has completed, fits wait while the file "hold" exists. So the search is surely mid-run, however
# fast the machine is. With one core it stays in the kernel, where the gate is.
GATE = """
import os, time
from nbkit.tuning.execution.worker import Worker

ungated = Worker.__call__

def gated(self, batch, call=ungated):
    while os.path.exists("hold") and bench.run and bench.run.progress.statuses["completed"]:
        time.sleep(0.05)
    return call(self, batch)

Worker.__call__, os.environ["LOKY_MAX_CPU_COUNT"] = gated, "1"
open("hold", "w").close()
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
# Stands in for Colab: whatever another thread sends to the page is lost.
ONLY_ANSWERS = """
import threading
session, dropped = get_ipython().kernel.session, []

def send(stream, kind, *others, send=session.send, **options):
    name = kind if isinstance(kind, str) else kind["msg_type"]
    if threading.current_thread() is threading.main_thread() or not name.startswith(("comm", "update")):
        return send(stream, kind, *others, **options)
    dropped.append(name)

session.send = send
"""
TIDY_UP = """
vars(get_ipython().kernel.session).pop("send", None)
if "bench" in dir():
    bench.close()
if "ungated" in dir():
    Worker.__call__ = ungated
"""


@pytest.fixture(scope="module")
def _lab(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    if ipywidgets.__version__.startswith("7."):
        pytest.skip("needs ipywidgets 8, as JupyterLab 4 does")
    with jupyter_lab(tmp_path_factory.mktemp("lab"), chromium) as lab:
        yield lab


@pytest.fixture
def lab(_lab):
    """One server, browser and kernel serve all the tests, each of which gets an empty notebook."""
    yield _lab
    _lab.path.with_name("hold").unlink(missing_ok=True)
    _lab.wait_for_kernel()  # It drops a cell that arrives while an interrupted one is still ending.
    _lab.printed(TIDY_UP)
    _lab.clear()


def assert_plain_text(area, *texts):
    for text in texts:
        expect(area).to_contain_text(text)
    assert area.locator("img[src=x], mjx-container").count() == 0


def open_tab(bench, name):
    bench.locator(".lm-TabBar-tab", has_text=name).click()
    panel = bench.locator(f".nk-{name.lower()}")
    expect(panel).to_be_visible()
    return panel


def open_bench(lab, arguments=""):
    source = f"import nbkit as nk\nbench = nk.workbench({arguments})\nbench"
    return lab.start(source), source


def upload(lab, panel, name, content):
    (file := lab.path.with_name(name)).write_text(content)
    with lab.page.expect_file_chooser() as chooser:
        panel.locator(".nk-upload").click()
    chooser.value.set_files(file)


def build_small_model(bench):
    search = open_tab(bench, "Search")
    search.locator(".nk-plan select").select_option("a grid of my own")
    search.locator(".nk-grid textarea").fill("max_depth = 2\nn_estimators = 10")
    open_tab(bench, "Data").locator(".nk-build").click()
    expect(bench.locator(".nk-model .nk-tiles")).to_be_visible()


def test_one_button_on_a_dated_table_and_its_code_in_a_fresh_kernel(lab):
    dated_table().to_csv(lab.path.with_name("days.csv"), index=False)
    bench, source = open_bench(lab)
    expect(bench).to_contain_text("Begin with a table")
    data = bench.locator(".nk-data")
    data.locator(".nk-source input").fill("day.csv")
    data.locator(".nk-load").click()
    expect(data.locator(".nk-error")).to_contain_text("Did you mean 'days.csv'?")
    data.locator(".nk-source input").fill("days.csv")
    data.locator(".nk-source input").press("Enter")
    expect(data.locator(".nk-outcome")).to_contain_text("by time ('date')")
    expect(data.locator(".nk-error")).to_have_count(0)

    data.locator(".nk-build").click()
    expect(bench.locator(".nk-model .nk-tiles")).to_be_visible()
    expect(bench.locator(".nk-headline")).to_contain_text("only later rows are scored")
    summary = "print(repr({0}result.best_score), {0}evaluation.scores, {0}explanation.prediction)"
    clicked = lab.printed("bench.wait()\n" + summary.format("bench."))
    winner = bench.locator(".nk-headline .nk-title").inner_text()
    assert winner in lab.saved_outputs(source)[1]["text/html"]
    expect(bench.locator(".nk-saved")).to_be_hidden()

    bench.locator(".nk-show-code").click()
    bench.locator(".nk-copy").click()
    code = lab.page.evaluate("() => navigator.clipboard.readText()")
    assert code.strip() == lab.printed("print(bench.code)")
    lab.restart()
    lab.printed("import os\nos.environ['NBKIT_HOME'] = 'no-journal'\nassert 'bench' not in dir()")
    lab.printed(f"{code}\ndel os.environ['NBKIT_HOME']")
    assert lab.printed(summary.format("")) == clicked


def test_a_grid_by_clicking_with_stop_resume_and_names_that_look_like_markup(lab):
    names = {"support_calls": MARKUP, "tenure_months": DOLLARS, "churn": f"{MARKUP}{DOLLARS}?"}
    nk.example("churn").head(400).rename(columns=names).to_csv(lab.path.with_name("odd.csv"), index=False)
    bench, _ = open_bench(lab, "'odd.csv'")
    assert_plain_text(bench.locator(".nk-data .nk-wide"), MARKUP, DOLLARS)
    prepare = open_tab(bench, "Prepare")
    prepare.locator(".nk-outliers select").select_option("clip them")
    assert_plain_text(prepare.locator("table"), "clipped to", MARKUP, DOLLARS)

    search = open_tab(bench, "Search")
    search.locator(".nk-plan select").select_option("a grid of my own")
    grid = "max_depth = 2, 4, 6\nlearning_rate = 0.03, 0.1\nn_estimators = 50"
    search.locator(".nk-grid textarea").fill(grid)
    expect(search.locator(".nk-size")).to_contain_text("6 points × 5 folds = 30 fits")
    lab.printed(GATE)
    search.locator(".nk-start").dblclick()
    expect(search.locator(".nk-leaderboard")).to_contain_text("best")
    assert lab.printed(f"print(bench.run.state, {THREADS}.count('nbkit-search'))") == "running 1"
    search.locator(".nk-stop").click()
    expect(search.locator(".nk-status")).to_contain_text("Stopped after")
    assert (
        lab.printed("bench.wait()\nprint(bench.result.statuses['pending'] > 0, bench.model)") == "True None"
    )
    lab.path.with_name("hold").unlink()
    search.locator(".nk-resume").click()
    expect(search.locator(".nk-status")).to_contain_text("Finished after")
    expect(search.locator(".nk-heat-map")).to_be_visible()

    assert_plain_text(open_tab(bench, "Model").locator(".nk-headline"), "auc", MARKUP, DOLLARS)
    explain = open_tab(bench, "Explain")
    explain.locator(".nk-mistakes select").select_option(index=0)
    explain.locator(".nk-column select").select_option(MARKUP)
    # The kernel fills the box in, which must not come after the typing.
    panel = "bench.explain_panel"
    wait_until(lambda: lab.printed(f"bench.wait()\nprint({panel}.column.value)") == MARKUP)
    expect(explain.locator(".nk-value input")).to_have_value(lab.printed(f"print({panel}.new_value.value)"))
    explain.locator(".nk-value input").fill("17")
    explain.locator(".nk-value input").press("Enter")
    assert_plain_text(explain.locator(".nk-changes"), "with your edits", MARKUP)
    assert_plain_text(explain.locator(".nk-row-values"), "17", MARKUP, DOLLARS)
    assert_plain_text(explain.locator(".nk-why"), MARKUP, DOLLARS)
    bench.locator(".nk-show-code").click()
    assert_plain_text(bench.locator(".nk-code pre"), f"row[{MARKUP!r}] = 17", DOLLARS)
    assert_plain_text(bench)
    assert lab.printed(f"bench.close()\nprint([each for each in {THREADS} if 'nbkit' in each])") == "[]"


def test_a_reloaded_page_gets_its_results_and_saves_them(lab):
    lab.printed(SLOW_SEARCH)
    bare = "run = nk.start_search(table, 'target', dict(alpha=range(100, 120)), **options)\nrun"
    expect(lab.start(bare).locator(".nk-leaderboard")).to_contain_text("best")
    bench, source = open_bench(lab, "table")
    lab.printed(f"bench.wait()\n{GATE}\nbench.search_panel.form.grid.value = {SMALL_GRID!r}\nbench.build()")
    expect(bench.locator(".nk-leaderboard")).to_contain_text("best")

    lab.open()
    output = lab.output_of(bare)
    expect(output.locator(".nk-halt")).to_be_visible()
    lab.path.with_name("hold").unlink()
    expect(output).to_contain_text("Best: rmse")
    expect(bench.locator(".nk-model .nk-tiles")).to_be_visible()
    winner = bench.locator(".nk-headline .nk-title").inner_text()
    wait_until(lambda: winner in lab.saved_outputs(source)[1]["text/html"])
    wait_until(lambda: "Best: rmse" in lab.saved_outputs(bare)[0]["text/html"])
    assert sorted(lab.saved_outputs(bare)[0]) == ["text/html", "text/plain"]


def test_a_search_outlasts_its_cluster_its_cell_and_its_kernel(lab):
    bench, source = open_bench(lab, "nk.example('diabetes')")
    cluster, search = bench.locator(".nk-cluster"), bench.locator(".nk-search")

    def start_engine():
        open_tab(bench, "Cluster").locator(".nk-count input").fill("1")
        cluster.locator(".nk-start").click()
        expect(cluster.locator(".nk-engines")).to_contain_text("1 engine up")

    start_engine()
    open_tab(bench, "Data").locator(".nk-budget input").fill("1 h")
    bench.locator(".nk-build").click()
    expect(search.locator(".nk-leaderboard")).to_contain_text("best")
    open_tab(bench, "Cluster").locator(".nk-stop").click()
    expect(search.locator(".nk-status")).to_contain_text("Stopped after")
    assert lab.printed("bench.wait()\nprint(bool(bench.result.ranking))") == "True"
    bench.locator(".nk-best-so-far .nk-accept").click()
    expect(bench.locator(".nk-model .nk-tiles")).to_be_visible()
    expect(bench.locator(".nk-error")).to_have_count(0)

    start_engine()
    open_tab(bench, "Search").locator(".nk-resume").click()
    expect(search.locator(".nk-status")).to_contain_text("left")
    lab.printed("old_run, old_cluster = bench.run, bench.cluster")
    lab.run_again(source)
    expect(bench.locator(".nk-unfinished")).to_contain_text("did not finish")
    assert lab.printed("print(old_run.state, old_cluster.is_running)") == "stopped False"

    lab.restart()
    lab.run_again(source)
    assert lab.printed("print(bench.wait(), bench.run)") == "True None"
    expect(open_tab(bench, "Search").locator(".nk-budget input")).to_have_value("1 h")
    expect(search.locator(".nk-resume")).to_be_enabled()
    bench.locator(".nk-unfinished .nk-accept").click()
    expect(search.locator(".nk-leaderboard")).to_contain_text("best")


def test_large_uploads_and_options_that_belong_to_their_file(lab):
    bench, _ = open_bench(lab)
    data = bench.locator(".nk-data")
    upload(lab, data, "large.csv", "x,y\n" + "1234,5678\n" * 1_100_000)
    expect(data.locator(".nk-error")).to_contain_text("large.csv has 11.0 MB")
    data.locator(".nk-options input").fill("names=['p', 'q', 'r']")
    upload(lab, data, "bare.csv", "".join(f"{n},{n % 2},{n * n}\n" for n in range(20)))
    expect(data.locator(".nk-wide th")).to_have_text(list("pqr"))
    expect(data.locator(".nk-error")).to_have_count(0)

    data.locator(".nk-target select").select_option("q")
    data.locator(".nk-options input").fill("names=['s', 't', 'u']")
    data.locator(".nk-load").click()
    expect(data.locator(".nk-wide th")).to_have_text(list("stu"))
    expect(data.locator(".nk-target select")).to_have_value("t")
    upload(lab, data, "named.csv", "x,y,z\n" + "1,2,a\n2,3,b\n" * 5)
    expect(data.locator(".nk-wide th")).to_have_text(list("xyz"))
    expect(data.locator(".nk-options input")).to_have_value("")


def test_slips_of_the_hand_lose_nothing(lab):
    bench, _ = open_bench(lab, "nk.example('iris')")
    build_small_model(bench)
    lab.printed("bench.wait()\nresult, model = bench.result, bench.model")
    is_kept = "bench.wait()\nprint(bench.result is result, bench.model is model)"

    search = open_tab(bench, "Search")
    search.locator(".nk-grid textarea").fill("max_depth = -5")
    search.locator(".nk-start").click()
    expect(search.locator(".nk-error")).to_contain_text("Every grid point failed")
    assert lab.printed(is_kept) == "True True"

    data, cells = open_tab(bench, "Data"), lab.cells()
    for control in (".nk-drop select", ".nk-target select"):
        data.locator(control).focus()
        lab.page.keyboard.type("mddxa")
    assert lab.cells() == cells
    data.locator(".nk-drop option").first.click()
    expect(bench.locator(".nk-undo")).to_contain_text("set aside")
    bench.locator(".nk-undo .nk-accept").click()
    expect(bench.locator(".nk-model .nk-tiles")).to_be_attached()
    assert lab.printed(is_kept) == "True True"

    model = open_tab(bench, "Model")
    model.locator(".nk-sections button", has_text="Save").click()
    expect(model.locator(".nk-save")).to_be_visible()
    (hold := lab.path.with_name("hold")).touch()
    busy = lab.start("import os, time\nprint('busy')\nwhile os.path.exists('hold'): time.sleep(0.05)")
    expect(busy).to_contain_text("busy")
    for box, text, button in (("save-path", "iris_final.nbkit", "save"), ("name", "iris", "register")):
        model.locator(f".nk-{box} input").select_text()
        lab.page.keyboard.type(text)
        model.locator(f".nk-{button}").click()
    hold.unlink()
    expect(model.locator(".nk-kept")).to_contain_text("Registered as iris v1")
    assert lab.path.with_name("iris_final.nbkit").exists()


def test_a_front_end_that_shows_nothing_from_threads(lab):
    lab.printed(SLOW_SEARCH + ONLY_ANSWERS)
    output = lab.start("run = nk.start_search(table, 'target', dict(alpha=range(200, 220)), **options)\nrun")
    expect(output.locator(".nk-leaderboard")).to_contain_text("best")
    lab.path.with_name("hold").unlink()
    expect(output).to_contain_text("Best: rmse")
    bench, _ = open_bench(lab, "table.head(200)")
    expect(bench).to_contain_text("Profile")
    build_small_model(bench)
    expect(bench.locator(".nk-model .nk-picture").first).to_be_visible()
    lab.printed(SLOW_SEARCH)
    output = lab.start("nk.search(table, 'target', dict(alpha=range(400, 416)), **options)")
    expect(output.locator(".nk-leaderboard")).to_contain_text("best")
    lab.path.with_name("hold").unlink()
    assert lab.printed("print(len(dropped) > 50)") == "True"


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
    [kept] = lab.saved_outputs(source)
    assert sorted(kept) == ["text/html", "text/plain"]
    assert all(part in kept["text/html"] for part in ("Stopped after", "<table", "data:image/png"))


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


def test_notebook_7(lab):
    lab.open("notebooks")
    assert lab.page.evaluate("() => window.jupyterapp.name") == "Jupyter Notebook"
    bench, source = open_bench(lab)
    upload(lab, bench.locator(".nk-data"), "wine.csv", nk.example("wine").to_csv(index=False))
    expect(bench).to_contain_text("Profile")
    cells = lab.cells()
    bench.locator(".nk-drop select").focus()
    lab.page.keyboard.type("xdd")
    build_small_model(bench)
    assert lab.cells() == cells
    wait_until(lambda: "accuracy" in lab.saved_outputs(source)[1]["text/html"])
    bench.locator(".nk-next").click()
    expect(bench.locator(".nk-why .nk-title")).to_be_visible()
    lab.printed(SLOW_SEARCH)
    output = lab.start("nk.start_search(table, 'target', dict(alpha=range(300, 320)), **options)")
    expect(output.locator(".nk-leaderboard")).to_contain_text("best")
    output.locator(".nk-halt").click()
    expect(output).to_contain_text("Stopped after")
