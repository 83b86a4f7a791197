"""What differs between versions of threadpoolctl."""

import threadpoolctl


def disown_blas() -> None:
    """Let any thread change the limit on OpenBLAS. Since 3.8, all but the first that did are ignored."""
    if clear := getattr(threadpoolctl.OpenBLASController, "clear_controlling_thread", None):
        clear(force=True)
