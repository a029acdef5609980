"""The script that `providers` runs in a process of its own, to scan texts with Kingfisher.

It reads a JSON list of texts, and prints a list with the kind of secret in each, or null. It only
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

    def kind_in(text: str) -> str | None:
        # Many rules want a delimiter after the token, and do not accept Chinese text as one.
        found = scanner.scan(re.sub(r"[^\0-~]", " ", text) + "\n")
        for each in found:
            # A find that is not `visible` only supports another rule, as an account's id does.
            if each.visible and _GENERIC not in each.rule_id:
                # The kind is the end of the rule's id: `a/b.github.1` gives `github.1`.
                return each.rule_id.rpartition("/")[2].partition(".")[2] or each.rule_id
        return None

    json.dump([kind_in(text) for text in json.load(sys.stdin)], sys.stdout)


if __name__ == "__main__":
    main()
