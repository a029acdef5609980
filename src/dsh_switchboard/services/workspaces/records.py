"""What is stored about the person's repository. `repository.py` finds it out."""

from pathlib import Path

from dsh_switchboard.core import places
from dsh_switchboard.core.text import digest
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces.signing import Signer

USUAL_HOOKS_FOLDER = ".git/hooks"


class Hooks(Data):
    names: list[str] = []
    """Those of `hook_files.NAMES` that git would run in the person's checkout."""
    source: str = ""
    """The folder that has them."""
    folder: str = USUAL_HOOKS_FOLDER
    """The place of that folder in a copy."""


class Rules(Data):
    """The rules of a checkout that a clone of it would not get by itself."""

    excludes_file: str | None = None
    """The person's own ignore file, `core.excludesFile`."""
    attributes_file: str | None = None
    """The person's own attributes file, `core.attributesFile`."""
    settings: dict[str, str] = {}
    """The git settings that say how files are converted: line endings and filters."""
    marks_text: bool = True
    """Whether any attribute may have git convert line endings."""


class Submodule(Data):
    path: str
    """Its folder, from the top of the repository."""
    parent: str = ""
    """The path of the submodule that it belongs to, if it is nested."""
    git_dir: str | None = None
    """The git directory of the person's, or None if they have not checked it out."""

    @property
    def name_in_parent(self) -> str:
        return self.path.removeprefix(f"{self.parent}/") if self.parent else self.path

    @property
    def borrowed(self) -> list[Path]:
        """The parts of the person's git directory that a copy reads."""
        names = ("objects", "shallow", "lfs/objects") if self.git_dir else ()
        return [Path(self.git_dir or "", name) for name in names]


def lender_of(store: str) -> Path:
    """Return the folder through which copies reach a store that is not in its usual place."""
    return places.caches_directory() / f"lfs-{digest(store)[:16]}"


class Repository(Data):
    """The facts about the person's repository that are needed to make copies and commits."""

    top: str
    """The top directory of the person's checkout."""
    git_dir: str
    """The git directory that all the repository's worktrees share."""
    subfolder: str
    """The folder in which the work was asked for, relative to `top`."""
    name: str
    """The person's name in commits, git's `user.name`."""
    email: str
    included: list[str]
    """The ignored files that `.worktreeinclude` names, such as `.env`. Each copy gets them."""
    rules: Rules = Rules()
    """How the checkout ignores and converts files, beyond what is committed."""
    hooks: Hooks = Hooks()
    signer: Signer | None = None
    subjects: list[str] = []
    """The subjects of the last few commits, which show the project's style."""
    submodules: list[Submodule] = []
    other_lfs_store: str | None = None
    """The person's folder of large files, if it is not in its usual place."""
    left_out: list[str] = []
    """The files and folders that a sparse checkout lacks."""
    is_partial: bool = False
    """Whether it is a partial clone, which lacks objects that its commits name."""
    signs_of_managers: list[str] = []
    """See `caches.signs_in`."""
    credential_files: list[str] = []
    """The keys and the files with passwords that git's settings lead to."""

    @property
    def lfs_store(self) -> Path:
        return Path(self.other_lfs_store or Path(self.git_dir, "lfs", "objects"))

    @property
    def borrowed(self) -> list[Path]:
        """The person's objects and large files, which each copy reads in place."""
        of_submodules = (path for each in self.submodules for path in each.borrowed)
        lender = [lender_of(self.other_lfs_store)] if self.other_lfs_store else []
        return [Path(self.git_dir, "objects"), self.lfs_store, *lender, *of_submodules]

    @property
    def identity(self) -> dict[str, str]:
        """The variables with which git commits in the person's name."""
        return {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", self.name), ("EMAIL", self.email))
        }

    @property
    def readable(self) -> tuple[Path, ...]:
        """The folders that git must be able to see in order to clone the repository."""
        return Path(self.top), Path(self.git_dir)

    @property
    def checkouts(self) -> list[Path]:
        """The folders that hold the person's working files, as they are now."""
        return sorted({Path(self.top), *projects.checkouts_of(Path(self.git_dir))})
