"""A cluster and its engines."""

from markupsafe import Markup

from nbkit.backends.cluster import Cluster
from nbkit.ui.html import card, frame_table


def html(cluster: Cluster) -> Markup:
    return card(repr(cluster), frame_table(cluster.engines(), limit=64) if cluster.is_running else None)
