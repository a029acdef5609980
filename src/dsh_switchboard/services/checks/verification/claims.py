"""A claim about a commit, a file or a text, and the verdict on it."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dsh_switchboard.core.arguments import NAME_LIMIT, Arguments, Name, bounded_text
from dsh_switchboard.core.text import trim

ClaimType = Literal["git-commit", "file", "text-in-file"]


class Claim(Arguments):
    type: ClaimType
    target: Annotated[str, bounded_text(NAME_LIMIT)] = Field(
        description="A sha, a path, or text in path."
    )
    path: Name | None = Field(None, description="For text-in-file.")
    cwd: Name | None = None

    @property
    def wanted(self) -> str:
        """The target, trimmed. A text keeps its spaces, and loses only line breaks and a BOM."""
        return _wanted(self.type, self.target)

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        require_checkable(self.type, self.target, self.path)
        return self


def _wanted(kind: str, target: str) -> str:
    return target.strip("\ufeff\r\n") if kind == "text-in-file" else trim(target)


def require_checkable(kind: str, target: str, path: str | None) -> None:
    """Raise `ValueError` for a claim that could never be verified."""
    if kind == "git-commit" and not re.fullmatch("[0-9a-fA-F]{7,64}", _wanted(kind, target)):
        raise ValueError("target must be a commit's sha, of 7 to 64 hex digits")
    if kind == "text-in-file" and path is None:
        raise ValueError("path is required for text-in-file")
    if kind == "text-in-file" and re.search("[\r\n]", _wanted(kind, target)):
        raise ValueError("target must be one line, since the file is searched line by line")


@dataclass(frozen=True)
class Verdict:
    verified: bool
    evidence: str
    """What was seen, whether the check passed or not."""
    path: str | None = None
    """The file that was searched for a text."""
    hit_count: int | None = None
    """The number of that file's lines which hold the text."""
    cwd: str = ""
    """The directory in which the claim was verified."""
