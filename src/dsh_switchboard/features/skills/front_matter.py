"""Reads the YAML front matter of a skill whose content was given as a whole SKILL.md file."""

import re
from typing import Any

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import fold
from dsh_switchboard.host.skills import Skill

# Models often quote a whole file in a code fence.
_FENCED = re.compile(r"[\ufeff\s]*+(`{3,9})\w*+[ \t\r]*+\n(.*)\n\1\s*+", re.DOTALL)
_OPENING = re.compile(r"[\ufeff\s]*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^---[ \t]*\r?$", re.MULTILINE)
# Front matter must have one of these keys. Otherwise its two `---` lines are taken for horizontal
# rules in Markdown.
_KEY = re.compile(
    r"^[ \t]*+\W{0,2}(?:name|description|when[-_]?to[-_]?use|[\w-]{1,20}invoca(?:ble|tion))\W?:",
    re.MULTILINE | re.IGNORECASE,
)
# YAML's escapes can spell a NUL or a lone surrogate, which the store cannot hold.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LONGEST_FRONT_MATTER = 16 * 1024
_YES = ("true", "yes", "on", "1")
_NO = ("false", "no", "off", "0")


def applied(skill: Skill) -> Skill:
    """Return the skill with any front matter taken off its content and applied to its fields.

    A way of invoking the skill stays on only if both `skill` and its front matter allow it.
    """
    fenced = _FENCED.fullmatch(skill.content)
    text = fenced[2] if fenced else skill.content
    opening = _OPENING.match(text)
    closing = _CLOSING.search(text, opening.end()) if opening else None
    if not opening or not closing:
        return skill
    front_matter = text[opening.end() : closing.start()]
    body = text[closing.end() :]
    if not _KEY.search(front_matter):
        return skill
    if not body.strip():
        raise _unreadable("has no text after it")
    fields = _fields(front_matter)
    hidden = _flag(fields, "disable-model-invocation", default=False)
    for_models = _flag(fields, "model-invocable", default=True) and not hidden
    for_users = _flag(fields, "user-invocable", default=True)
    when = fields.get("whentouse")
    when = _UNSTORABLE.sub("\ufffd", when).strip() if isinstance(when, str) else None
    return skill.model_copy(
        update={
            "content": body.strip(),
            "model_invocable": skill.model_invocable and for_models,
            "user_invocable": skill.user_invocable and for_users,
            "when_to_use": skill.when_to_use or when or None,
        }
    )


def _fields(front_matter: str) -> dict[str, Any]:
    """Parse front matter. Its keys come back in lowercase, without hyphens or underscores."""
    import yaml  # Most sidecars never read any, and are spared the memory.

    if len(front_matter) > _LONGEST_FRONT_MATTER:
        raise _unreadable(f"is over {_LONGEST_FRONT_MATTER:,} characters")
    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise _unreadable("is not a YAML mapping. Put quotes around a value that holds a colon")
    return {re.sub("[-_]", "", fold(key)): value for key, value in fields.items()}


def _flag(fields: dict[str, Any], key: str, *, default: bool) -> bool:
    value = fields.get(key.replace("-", ""))
    if value is None:
        return default
    if not isinstance(value, str) or fold(value) not in (*_YES, *_NO):
        raise _unreadable(f"needs true or false for {key}")
    return fold(value) in _YES


def _unreadable(problem: str) -> Refusal:
    return Refusal("invalid-argument", f"content: the front matter {problem}.")
