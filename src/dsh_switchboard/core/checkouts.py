"""Finds the git checkout around a directory, without running git."""

import os
from pathlib import Path


def checkout_of(directory: Path) -> Path | None:
    """Return the nearest folder with a `.git`, from the directory upward."""
    # The search stops below the home directory, since a repository there holds the person's
    # dotfiles and would otherwise make one project of every folder.
    ceilings = {str(Path.home()), *os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)}
    for each in (directory, *directory.parents):
        if each != directory and str(each) in ceilings:
            break
        if os.path.lexists(each / ".git"):
            return each
    return None
