"""Handling folders that an agent can write, from this process, which is in no sandbox."""

import os
import shutil
from pathlib import Path


def is_reached_without_links(path: Path) -> bool:
    """Return whether a path's folder is reached without following any symbolic link.

    A link that an agent made could lead this process to any file.
    """
    return Path(os.path.realpath(path.parent)) == path.parent


def remove_tree(path: Path) -> None:
    """Delete a file or folder, even one that a package manager made read-only. Follow no link."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    # Whatever is left lies in read-only folders, so those are made writable for a second try.
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, each) for each in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    if path.exists():
        shutil.rmtree(path)
