"""The rights with which a stored command runs."""

from pathlib import Path

from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.sessions import projects


class Author(Data):
    """The rights that a session had when it wrote a command."""

    writes: str | None
    """The directory that the session could write, if any. With full access it is `/`."""
    confined: bool = True
    """Whether the command runs in the sandbox. Only the person can allow it to run without one."""

    def root_for(self, directory: Path) -> Path | None:
        """Return the directory that the command may write when it runs in `directory`, if any.

        Even an author with full access gets only the checkout that the command runs in.
        """
        if self.writes is None or not directory.resolve().is_relative_to(self.writes):
            return None
        has_full_access = self.writes == directory.anchor
        return Path(projects.checkout_root(str(directory)) if has_full_access else self.writes)
