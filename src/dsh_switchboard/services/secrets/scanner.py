"""The script that `providers` runs in a process of its own, to scan texts with Kingfisher.

It reads a JSON list of texts, and prints each one's secrets, as a kind, a line and a value. It only
matches patterns. Kingfisher's validation, which would send a find to its provider, is not used.
"""

import json
import re
import sys

# Rules with this in their id are skipped. They guess from a variable's name alone, and mistake code
# for secrets. `patterns.py` covers those cases.
_GENERIC = "generic"


def main() -> None:
    from kingfisher_sdk import Scanner

    scanner = Scanner()

    def finds_in(text: str) -> list[tuple[str, int, str]]:
        # Many rules want a delimiter after the token, and do not accept Chinese text as one.
        found = scanner.scan(re.sub(r"[^\0-~]", " ", text) + "\n")
        # A find that is not `visible` only supports another rule, as an account's id does.
        wanted = [each for each in found if each.visible and _GENERIC not in each.rule_id]
        return [(_kind_of(each.rule_id), each.location["line"], each.secret) for each in wanted]

    json.dump([finds_in(text) for text in json.load(sys.stdin)], sys.stdout)


def _kind_of(rule_id: str) -> str:
    """Return the end of a rule's id: `a/b.github.1` gives `github.1`."""
    return rule_id.rpartition("/")[2].partition(".")[2] or rule_id


if __name__ == "__main__":
    main()
