"""The order for one launch of a run: all that the person has agreed to, frozen at that moment.

The `run` process makes it, and leaves it in the run's folder for the sidecar of its own dsh. The
answers go back through the same folder: the board's address, or a refusal.
"""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from dsh_switchboard.admin.forges.target import Target
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file, write_json, write_private_file
from dsh_switchboard.core.language import Language
from dsh_switchboard.features.teams.runs import Limit, Rules
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.plans import Plan

_ORDER = "order.json"
_REFUSAL = "refusal.json"
_BOARD = "board.url"


class Order(Data):
    key: str
    """The name of the run's folder. See `runs.Run.key`."""
    team: str
    """The id of the run's team, which is formed if it does not exist."""
    name: str
    directory: str
    """The top of the person's checkout."""
    command: str
    plan: Plan | None = None
    """The plan to carry out. It is None for `switchboard plan`, which has a `goal` instead."""
    goal: str = ""
    base: str = "HEAD"
    """The branch, tag or commit to start from, as the person has named it."""
    moves_start: bool = False
    """Whether the branch, on which nothing has landed, is to start from `base` as it is now."""
    keeps_tasks: bool = False
    """Whether the run goes on as it stands, without following the plan or retrying failed tasks."""
    setup: str | None = None
    checks: list[str] = []
    window: int = 1
    """The most runs of the checks that go on at once."""
    guard: GuardRules = GuardRules()
    rules: Rules
    unusable: dict[str, tuple[str, str]] = {}
    """The reason and the message with which a client's route is refused, if its role has work."""
    limit: Limit | None
    """The cap, which only a dry run may lack."""
    patches: list[Path]
    language: Language | None = None
    """The language in which the command wants a refusal to start. None means the settings'."""
    target: Target | None = None
    """Where the branch is published at the end, if the person has asked for that."""
    names_taken: list[str] = []
    """The names of branches on that remote, which a new run's branch must not have."""

    def as_json(self) -> str:
        """Return the order for another process, without what was worded for the preview."""
        return self.model_dump_json(exclude={"unusable": True, "plan": {"rule"}})


def leave(folder: Path, order: Order) -> None:
    """Leave an order for the run's sidecar, in place of the last launch's."""
    forget_answers(folder)
    write_file(folder / _ORDER, order.as_json())


def forget_answers(folder: Path) -> None:
    (folder / _REFUSAL).unlink(missing_ok=True)
    board_file(folder).unlink(missing_ok=True)


def find(folder: Path) -> Order | None:
    """Return the order that was last left in a run's folder, if it can be read."""
    with suppress(OSError, ValidationError):
        return Order.model_validate_json((folder / _ORDER).read_bytes())
    return None


def board_file(folder: Path) -> Path:
    return folder / _BOARD


def note_board(folder: Path, url: str) -> None:
    """Leave the board's address for those who watch the run. It signs in, so it is kept private."""
    write_private_file(board_file(folder), url)


def board_in(folder: Path) -> str | None:
    with suppress(FileNotFoundError):
        return board_file(folder).read_text(encoding="utf-8")
    return None


def refuse(folder: Path, refusal: Refusal) -> None:
    """Tell the `run` process why its order cannot be carried out."""
    write_json(folder / _REFUSAL, {"reason": refusal.reason, "message": refusal.message})


def refusal_in(folder: Path) -> Refusal | None:
    with suppress(FileNotFoundError):
        said = json.loads((folder / _REFUSAL).read_bytes())
        return Refusal(said["reason"], said["message"])
    return None
