"""Text and JSON that are valid, or nearly, and that Python handles badly."""

import json
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.foreign_json import DEPTH_LIMIT, TooDeep, read_json
from dsh_switchboard.core.receipts import fitted
from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.core.text import as_title, fold, normalized


def test_no_long_run_of_marks_is_sorted_at_once(monkeypatch):
    everything = map(chr, range(sys.maxunicode + 1))
    marks = [it for it in everything if unicodedata.combining(unicodedata.normalize("NFKD", it)[0])]
    lengths = []
    monkeypatch.setattr(unicodedata, "normalize", lambda _, text: lengths.append(len(text)) or text)

    for mark in marks:
        fold("a" + mark * 200)

    assert max(lengths) <= 64


@given(st.text(max_size=60), st.text("a名 é", max_size=300))
def test_ordinary_text_is_normalised_as_ever(odd, plain):
    assert normalized("NFKC", plain + odd) == unicodedata.normalize("NFKC", plain + odd)


def test_half_an_emoji_is_replaced_on_the_way_in_and_out():
    assert read_json(b'{"\\ud83d": ["\\ud83d\\ude42\\udc00"]}') == {"\ufffd": ["🙂\ufffd"]}
    assert json.loads(fitted({"ok": True, "file": "\udcff"}))["file"] == "\ufffd"


@pytest.mark.parametrize("depth", [DEPTH_LIMIT + 10, 50_000])
def test_what_lies_too_deep_is_cut_off_and_the_rest_is_kept(depth):
    with pytest.raises(TooDeep) as error:
        read_json('{"a": "]\\"", "b": ' + "[" * depth + "]" * depth + ', "c": 1}')

    assert (error.value.shallow["a"], error.value.shallow["c"]) == (']"', 1)


@pytest.mark.parametrize(
    "line",
    [f"machine = '{'m' * 4096}'", f"projects.'/a' = '{'p' * 4096}'", "a = " + "[" * 5000],
    ids=["machine", "project", "nesting"],
)
def test_an_outsize_setting_is_refused(tmp_path, line):
    (tmp_path / "config.toml").write_text(line)

    with pytest.raises(Refusal, match=r"config\.toml"):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Rename Preferences…", "Rename Preferences…"),
        ("Use the key abcdefghijklmnop", "Use the key …"),
        ("Use all of the word and more", "Use all of the word…"),
        ("优" * 30, "优" * 19 + "…"),
    ],
)
def test_a_title_is_cut_only_if_it_is_long_and_never_inside_a_word(text, title):
    assert as_title(text, 20) == title
