"""Where the workspace lives."""

import os
from pathlib import Path

from nbkit.errors import StorageError
from nbkit.files import PathLike, write_text

# Within the workspace: a file for each search that has ended.
SEARCH_RESULTS = Path("searches", "results")


def workspace_path(path: PathLike | None = None) -> Path:
    """Return where the workspace is: `path`, else ``NBKIT_HOME``, else ``.nbkit`` in the working folder."""
    return Path(path or os.environ.get("NBKIT_HOME") or ".nbkit").expanduser().absolute()


def workspace_folder(path: PathLike | None = None) -> Path:
    """Return the folder at `workspace_path`, and make it if there is none.

    A new or empty folder is made private to its owner and ignores itself in git. A folder that already
    holds files may be the user's own project, so its mode and its git status stay as they are.
    """
    folder = workspace_path(path)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if all(entry.suffix == ".partial" for entry in folder.iterdir()):
            folder.chmod(0o700)
            write_text(folder / ".gitignore", "*\n")
    except OSError as error:
        raise StorageError(
            f"Cannot use {folder} as the workspace: {error.strerror or error}. "
            "Set NBKIT_HOME to a folder that you can write to."
        ) from error
    return folder
