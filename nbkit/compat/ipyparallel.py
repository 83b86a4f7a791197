"""What nbkit needs of ipyparallel's private names. Versions 8.8 to 9 have them alike."""

from concurrent.futures import Future
from typing import Any


def ping(client: Any) -> "Future[Any]":
    """Ask the controller for its queues. The public ``queue_status`` would wait for ever on a dead one."""
    return client._send(client._query_stream, "queue_request", content={"targets": None, "verbose": False})
