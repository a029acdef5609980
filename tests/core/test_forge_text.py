"""Text that a forge would obey is made inert, and reads the same."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dsh_switchboard.core import forge_text

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
MARKUP = st.text("a1_*`~[]()<>!#&;|\\/-+=.: \n", min_size=1, max_size=24)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask @octocat, 请问@acme/team", "Ask @·octocat, 请问@·acme/team"),
        ("Fixes #12 and CLOSED: acme/shop#3", "F·ixes #12 and C·LOSED: acme/shop#3"),
        ("resolves\r\n#1, fix Gh-2", "r·esolves\r\n#1, f·ix Gh-2"),
        (f"Implements issues{' ' * 50}#4", f"I·mplements issues{' ' * 50}#4"),
        ("Closes https://example.com/a/b/issues/1", "C·loses https://example.com/a/b/issues/1"),
        ("Closing SHOP-12, **fixes** [issue:3]", "C·losing SHOP-12, **f·ixes** [issue:3]"),
        ("Tidy [Skip CI]\n\nskip-checks: true", "Tidy [·Skip CI]\n\ns·kip-checks: true"),
        ("fix: the prefix #12 of me@example.com", "fix: the prefix #12 of me@example.com"),
        ("Fix utf-8 names", "Fix utf-8 names"),
    ],
)
def test_only_what_would_act_is_changed_and_only_once(text, expected):
    changed = forge_text.inert(text)

    assert changed.replace("\u200b", "·") == expected and forge_text.inert(changed) == changed


@given(MARKUP)
def test_a_line_is_rendered_as_it_was_written(text):
    tokens = MARKDOWN.parse(f"{forge_text.inline(text)}x")

    assert [each.type for each in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert {each.type for each in tokens[1].children} == {"text"}
    shown = "".join(each.content for each in tokens[1].children)
    assert shown.replace("\u200b", "") == " ".join(text.split()) + "x"


@given(MARKUP)
def test_no_line_ends_a_block_or_is_a_command(text):
    fence, *after = MARKDOWN.parse(f"{forge_text.block(f'```{text}')}\nAfter")

    assert fence.type == "fence" and after[1].content == "After"
    assert not any(line.lstrip().startswith("/") for line in fence.content.split("\n"))
