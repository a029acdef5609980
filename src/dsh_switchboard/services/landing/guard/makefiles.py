"""Reading which commands `make` would run for some targets, without running it.

Only plain rules and variables are understood. Running `make -n` would run the file's own code.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

NAMES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(r"([^\s:=#][^:=#]*)::?(?!=)([^;#]*)(?:;(.*))?")
_DEFINITION = re.compile(r"^(?:export )?(\w+)[ \t]*[:?]*=[ \t]*(.*)", re.MULTILINE)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_INCLUDE = re.compile(r"^-?include[ \t]+(.*)", re.MULTILINE)
_VALUE_CHARACTERS = 200


def included(text: str) -> list[str]:
    return [name for line in _INCLUDE.findall(text) for name in line.split()]


def recipes(text: str, targets: Sequence[str]) -> Iterator[str]:
    """Yield the lines that are run for these targets, or else the first, and all that they need."""
    text = text.replace("\\\n", " ")
    values = {name: value[:_VALUE_CHARACTERS] for name, value in _DEFINITION.findall(text)}
    values["MAKE"] = "make"
    needs: defaultdict[str, list[str]] = defaultdict(list)
    lines: defaultdict[str, list[str]] = defaultdict(list)
    current: list[str] = []
    for written in text.splitlines():
        line = _VARIABLE.sub(lambda found: values.get(found[1], "$UNKNOWN"), written)
        rule = None if line.startswith("\t") else _RULE.match(line)
        if rule:
            current = rule[1].split()
        recipe = rule[3] if rule else line if line.startswith("\t") else None
        for target in current:
            needs[target] += rule[2].split() if rule else []
            lines[target] += [recipe.strip().lstrip("@+-")] if recipe else []
    first = [target for target in needs if not target.startswith(".")][:1]
    pending = [target for target in targets if target in needs] or first
    done = set()
    while pending:
        if (target := pending.pop()) not in done:
            done.add(target)
            pending += needs[target]
            yield from lines[target]
