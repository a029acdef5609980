"""What holds for every page: it is listed, its links lead somewhere, and its examples are tried."""

import re
import tomllib
from pathlib import Path

from markdown_it import MarkdownIt

from dsh_switchboard.core.settings import load_settings
from dsh_switchboard.services import project_file
from scripts import surface
from tests.manual import pages
from tests.manual.pages import DOCS

ROOT = DOCS.parent
PAGES = sorted(path.relative_to(DOCS).as_posix() for path in DOCS.rglob("*.md"))


def parsed(path):
    return MarkdownIt("js-default").parse(path.read_text("utf-8"))


def links_in(path):
    inline = (child for token in parsed(path) for child in token.children or ())
    return [link for it in inline if (link := it.attrs.get("href") or it.attrs.get("src"))]


def anchors_in(path):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    """`make docs` checks the site in the same way, but not the pages outside docs/."""
    broken = []
    for page in (*ROOT.glob("*.md"), *DOCS.rglob("*.md")):
        for link in links_in(page):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            is_good = target.exists() and (not anchor or anchor in anchors_in(target))
            if not (is_good or link.startswith("https://")):
                broken.append(f"{page.relative_to(ROOT)}: {link}")

    assert broken == []


def test_every_page_is_in_the_sites_menu_and_every_english_one_in_the_index():
    menu = str(tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"])
    english = {page for page in PAGES if not page.endswith(".zh.md")}

    assert set(re.findall(r"[\w./-]+\.md", menu)) == set(PAGES)
    assert english - set(links_in(DOCS / "index.md")) == {"index.md"}


def test_a_test_follows_every_page_that_has_commands():
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("*.py"))
    with_commands = (page for page in PAGES if any(map(pages.examples_in, pages.blocks_of(page))))

    assert [page for page in with_commands if f'"{page}"' not in tests] == []


def test_the_two_readmes_have_the_same_commands():
    def commands(name):
        blocks = (block for block in pages.blocks_of(ROOT / name) if block.language == "sh")
        return re.sub(r" +#.*", "", "".join(block.text for block in blocks))

    assert commands("README.zh.md") == commands("README.md")


def test_the_reference_names_every_command_and_setting():
    commands, of_runs, settings = (
        (DOCS / "reference" / name).read_text("utf-8")
        for name in ("cli.md", "runs.md", "settings.md")
    )

    for kind, *words in map(str.split, surface.current()):
        if kind == "command" and words[-1].startswith("--"):
            assert words[-1] in commands + of_runs
        elif kind == "command" and len(words) > 1:
            assert words[1] in commands
        elif kind == "setting":
            assert words[0].rpartition(".")[2] in settings.lower()


def test_every_example_of_settings_loads(tmp_path):
    for block in (it for page in PAGES for it in pages.blocks_of(page) if it.language == "toml"):
        is_for_project = block.text.startswith(f"# {project_file.NAME}")
        name = project_file.NAME if is_for_project else "config.toml"
        (tmp_path / name).write_text(block.text, encoding="utf-8")
        (project_file.read if is_for_project else load_settings)(tmp_path)


def test_output_agrees_only_apart_from_what_varies_or_is_left_out():
    printed = "Started at 09:15:02.\nShop is done: 3 of 3 tasks, for $0.41.\nMerge 9c2e1f0."

    assert pages.agrees("…\nShop is done: 3 of 3\ntasks, for $0.03.\nMerge 84207b2.", printed)
    assert not pages.agrees("…\nShop is done: 2 of 3 tasks, for $0.41.\n…", printed)
    assert not pages.agrees("Shop is done: 3 of 3 tasks, for $0.41.", printed)
