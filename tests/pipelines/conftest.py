import functools
import http.server
import itertools
import textwrap
import threading

import pytest


class Notebook:
    """Runs cells in one namespace, each under a new file name, as a kernel does."""

    def __init__(self, *cells):
        self.names = {"__name__": "__main__"}
        self._numbers = itertools.count(1)
        for cell in ("import nbkit as nk, numpy as np, pandas as pd", *cells):
            self.run(cell)

    def run(self, cell):
        exec(compile(textwrap.dedent(cell), f"<cell {next(self._numbers)}>", "exec"), self.names)

    def __call__(self, expression):
        return eval(expression, self.names)

    def why(self, expression):
        """Evaluate it, and give the reason of each step that was not reused."""
        self(expression)
        steps = self("nk.Workspace().runs[-1].steps").query("status != 'reused'")
        return dict(zip(steps["step"], steps["reason"], strict=True))


@pytest.fixture
def notebook():
    return Notebook


@pytest.fixture
def served(tmp_path):
    """A folder, and its address on a web server on loopback."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    (folder := tmp_path / "served").mkdir()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder))
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield folder, f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()
    thread.join()
