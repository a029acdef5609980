"""Finds where a dsh home still loads dsh-forge or dsh-domain-bridge, the suites that we replace.

Their tools have the same names as ours, so the importer and `doctor` ask for their removal.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from dsh_switchboard.core import patches

_FORGE = "dsh-forge"
_BRIDGE = "dsh-domain-bridge"
# dsh-forge was once called dsh-suite. Its installer copies these files into the dsh home, so a
# patch can load them by path without naming dsh-forge at all.
_FORGE_MODULE = re.compile(
    r"@dsh-suite/|\bplugins[/\\]"
    r"(?:mailbridge|llmrouter|modeswitch|teamhub|modsub|injector|modelroute|plasmid|dynboot)\.mjs"
)
# Its installer puts this comment above the rows that it adds.
_FORGE_MARK = "# dsh-suite:start"


def originals_in(dsh_home: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file that still loads one of the two suites, with that suite's name."""
    for pattern in ("cordis.patch.yml", "profiles/*/cordis.patch.yml", "profiles/*/package.json"):
        for path in sorted(dsh_home.glob(pattern)):
            text = _what_loads(path)
            if _FORGE in text or _FORGE_MARK in text or _FORGE_MODULE.search(text):
                yield path, _FORGE
            if _BRIDGE in text:
                yield path, _BRIDGE


def _what_loads(path: Path) -> str:
    """Return the text in which to look for a suite's name.

    For a patch file, that is the names of the plugins that it enables. Its comments are ignored,
    since they prove nothing about what is loaded. For any other file, it is the whole text.
    """
    try:
        if path.suffix == ".yml":
            rows = patches.flattened(patches.compose(patches.read(path)).inserted)
            # `disabled` can also be an expression. A plugin with one may load, so it counts.
            return "\n".join(
                str(row.get("name")) for row in rows if row.get("disabled") is not True
            )
    except ValueError:
        pass  # The patch cannot be parsed, so its whole text is the best evidence.
    except OSError:
        return ""
    return path.read_text(encoding="utf-8", errors="replace")
