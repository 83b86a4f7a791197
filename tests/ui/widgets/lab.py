"""A private JupyterLab and Notebook on loopback, driven through the system's chromium."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager, suppress

import nbformat
import psutil
from playwright.sync_api import sync_playwright

from tests.support import descendants, wait_until

_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
_SERVER = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
    "--JupyterNotebookApp.expose_app_in_browser=True",
]
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_NOTEBOOK = "window.jupyterapp.shell.currentWidget"
_DOCUMENT = f"{_NOTEBOOK}.content.model.sharedModel"


class Lab:
    """One open notebook. Cells are added as they are run."""

    def __init__(self, page, path, url):
        self.page, self.path, self._url = page, path, url

    def open(self, application="lab/tree"):
        """Save the notebook if it is open, and load the page afresh. Notebook 7 is at "notebooks"."""
        if self.page.url != "about:blank":
            self.saved()
        self.page.goto(self._url.format(f"{application}/{self.path.name}"))
        self.wait_for_kernel()

    def clear(self):
        self.page.evaluate(f"() => {_DOCUMENT}.deleteCellRange(0, {_DOCUMENT}.cells.length)")

    def cells(self):
        """The kind and the source of each cell."""
        listing = "map(cell => [cell.cell_type, cell.getSource()])"
        return self.page.evaluate(f"() => {_DOCUMENT}.cells.{listing}")

    def run_again(self, source):
        """Run the cell that holds `source`."""
        position = self.cells().index(["code", source])
        self.page.evaluate(f"at => {{ {_NOTEBOOK}.content.activeCellIndex = at }}", position)
        self.command("notebook:run-cell")

    def command(self, name, **arguments):
        self.page.evaluate("([n, a]) => { window.jupyterapp.commands.execute(n, a) }", [name, arguments])

    def start(self, source):
        """Run `source` in a new cell, and return the cell's output area at once."""
        position = self.page.evaluate(
            f"""source => {{
                const notebook = {_NOTEBOOK}.content, at = notebook.widgets.length;
                const cell = {{cell_type: "code", source, metadata: {{trusted: true}}}};
                notebook.model.sharedModel.insertCell(at, cell);
                notebook.activeCellIndex = at;
                return at;
            }}""",
            source,
        )
        self.command("notebook:run-cell")
        return self._output_at(position)

    def output_of(self, source):
        return self._output_at(self.cells().index(["code", source]))

    def _output_at(self, position):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(position).locator(".jp-OutputArea").first

    def printed(self, source):
        """Run `source` to its end, and return what it printed."""
        output = self.start(f"{source}\nprint('[over]')")
        wait_until(lambda: any(word in output.inner_text() for word in ("[over]", "Traceback")), seconds=180)
        text = output.inner_text()
        assert "[over]" in text, text
        return text.replace("[over]", "").strip()

    def restart(self):
        self.page.evaluate(f"() => {_NOTEBOOK}.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def wait_for_kernel(self):
        status = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
        self.page.wait_for_function(f"() => {status} === 'idle'")

    def saved_outputs(self, source):
        """The data of the outputs that the file has for the cell that holds `source`."""
        return [
            each.data for each in next(cell for cell in self.saved().cells if cell.source == source).outputs
        ]

    def saved(self):
        self.page.evaluate(f"() => {_NOTEBOOK}.context.save()")
        return nbformat.read(self.path, 4)


@contextmanager
def jupyter_lab(folder, chromium):
    """Yield a `Lab` whose notebook is in `folder`, on a page 1,000 pixels wide with the file browser open."""
    path, token = folder / "test.ipynb", secrets.token_hex(16)
    kernel = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(metadata={"kernelspec": kernel}), path)
    with _server(folder, token) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        page = browser.new_page(viewport={"width": 1000, "height": 1400})
        page.set_default_timeout(120_000)
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.on("dialog", lambda dialog: dialog.accept())
        lab = Lab(page, path, f"{url}{{}}?token={token}")
        lab.open()
        yield lab
        browser.close()


@contextmanager
def _server(folder, token):
    private = folder / ".jupyter"
    for name, values in _SETTINGS.items():
        file = private / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(values))
    names = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    names += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    environment = os.environ | {name: str(private / name) for name in names} | {"JUPYTER_TOKEN": token}
    for name in ("MPLBACKEND", "NBKIT_HOME"):
        environment.pop(name, None)

    def url():
        assert server.poll() is None, (private / "log").read_text()
        for file in (private / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json"):
            with suppress(ValueError):
                return json.loads(file.read_text())["url"]

    with (private / "log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *_SERVER]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        yield wait_until(url, seconds=120)
    finally:
        children = descendants(server.pid) if server.poll() is None else []
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(20)
        for process in [server, *children]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()
