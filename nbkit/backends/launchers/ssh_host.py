"""The program that runs engines on an SSH host, and ends them when its connection closes or falls silent.

Its source is sent through the connection, so it uses the standard library alone. The next line of its input
holds its settings, and each further line is a sign of life.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

_TICK_SECONDS = 0.2


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    ending, heard = threading.Event(), threading.Event()

    def listen() -> None:
        while os.read(0, 1024):
            heard.set()
        ending.set()

    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: ending.set())
    threading.Thread(target=listen, daemon=True).start()
    program, *arguments = settings["command"]
    command = [program or sys.executable, *arguments]
    if sys.executable == settings["python"]:  # The caller's own environment, so its modules may be here too.
        os.environ.setdefault("PYTHONPATH", settings["python_path"])
    with tempfile.TemporaryDirectory(prefix="nbkit-engines-") as folder:
        variables = {**os.environ, "IPYTHONDIR": folder, "IPP_PROFILE_DIR": folder, **settings["environment"]}
        engines: set[subprocess.Popen[bytes]] = set()
        try:
            for _ in range(settings["n"]):
                engines.add(
                    subprocess.Popen(command, stdin=subprocess.DEVNULL, env=variables, start_new_session=True)
                )
            # Ticks are counted, not the clock, so that a host that was suspended does not give up as it wakes.
            silent = 0.0
            while engines and silent < settings["silent_seconds"] and not ending.is_set():
                time.sleep(_TICK_SECONDS)
                silent = 0.0 if heard.is_set() else silent + _TICK_SECONDS
                heard.clear()
                for engine in [engine for engine in engines if engine.poll() is not None]:
                    engines.remove(engine)
                    print(settings["exited"], engine.returncode, flush=True)
        finally:
            for engine in engines:
                with suppress(OSError):
                    os.killpg(engine.pid, signal.SIGKILL)
                engine.wait()


if __name__ == "__main__":
    main()
