"""Which files, and which parts of files, are on the judging side."""

import json
import tomllib

import pytest

from dsh_switchboard.services.landing.guard import (
    judging_parts,
    judging_paths,
    makefiles,
    named_scripts,
)

KINDS = {
    "test": """
        tests/data/a.csv pkg/a_test.go src/a.spec.ts src/__snapshots__/a.snap Tests/ShopTests.swift
        pkg/testdata/a.txt internal/testutil/assert.go src/testUtils.ts test_a.py src/tests.rs
    """,
    "configuration": """
        tests/conftest.py Makefile web/jest.config.ts .github/workflows/ci.yml .cargo/config.toml
        tsconfig.build.json pytest.py src/unittest/__init__.py a.dist-info/entry_points.txt
    """,
    None: "src/contest.py latest/a.py README.md pyproject.toml shop/checks/a.py shop/pytest.py",
}


@pytest.mark.parametrize(("kind", "paths"), KINDS.items(), ids=map(str, KINDS))
def test_a_new_file_is_known_by_its_path(kind, paths):
    found = {path: judging_paths.kind_of(path, is_new=True) for path in paths.split()}

    assert found == dict.fromkeys(paths.split(), kind)


def test_a_module_with_a_tools_name_is_the_product_if_the_branch_has_it():
    assert judging_paths.kind_of("coverage/__init__.py", is_new=False) is None


def with_part_of(path, text, other):
    return judging_parts.with_part_of(path, text.encode(), other.encode()).decode()


def test_pyproject_gets_the_old_settings_and_keeps_a_new_dependency():
    old = '[tool.pytest.ini_options]\naddopts = "-x"\n[tool.mypy]\nstrict = true'
    new = '[project]\ndependencies = ["a"]\n[tool.pytest.ini_options]\n[tool.ruff]\nexclude = ["*"]'

    assert tomllib.loads(with_part_of("api/pyproject.toml", new, old)) == {
        "project": {"dependencies": ["a"]},
        **tomllib.loads(old),
    }


def test_package_json_gets_the_old_scripts_and_keeps_a_new_dependency():
    old = {"scripts": {"test": "jest"}}
    new = {"scripts": {"test": "true"}, "jest": {"bail": 1}, "dependencies": {"a": "1"}}

    spliced = with_part_of("package.json", json.dumps(new), json.dumps(old))

    assert json.loads(spliced) == old | {"dependencies": {"a": "1"}}


def test_setup_cfg_gets_the_old_sections_of_tools():
    new = "[metadata]\nName = 100%\n[tool:pytest]\naddopts = -k a\n"

    spliced = with_part_of("setup.cfg", new, "[flake8]\nselect = F\n")

    assert spliced == "[metadata]\nName = 100%\n\n[flake8]\nselect = F\n\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", "[tool.ruff]\na = 1", "\ufeff# New\r\n[tool]\r\nruff.a = 1\r\n"),
        ("package.json", '{"scripts": {"a": "b"}}', '{"version": "2", "scripts":{"a":"b"}}'),
        ("Cargo.toml", "[lib]\ntest = true", '[lib]\ntest = true\nname = "a"'),
        ("a.rs", "fn a() {}\n#[cfg(test)]\nmod t {}", "#[cfg(test)]\nmod t {}\nfn b() {}"),
    ],
)
def test_a_file_whose_judging_part_is_the_same_is_left_as_it_is(path, old, new):
    assert with_part_of(path, new, old) == new


@pytest.mark.parametrize("text", ["{", "[]", "[" * 100_000], ids=["cut", "list", "deep"])
def test_a_file_that_cannot_be_read_is_put_back_whole(text):
    assert with_part_of("package.json", text, '{"name": "a"}') == '{"name": "a"}'


RUST_TESTS = """#[cfg(test)]
#[allow(unused)]
mod tests {
    const JSON: &str = r#"{ "a": "
}}"#; // }
    fn first<'a>(text: &'a str) -> bool { text == "\\"}" || text.contains(['}', '"', '\\'']) }
    /* } */
}"""
MORE_RUST_TESTS = '#[cfg(all(test, feature = "a"))]\npub(crate) mod more { fn a() {} }'


@pytest.mark.parametrize(
    "new",
    [
        "fn new() {}\nfn last() {}",
        "fn new() {}\n#[cfg(test)] mod tests { fn b() {} }fn last() {}",
        f"fn new() {{}}\n{RUST_TESTS}fn last() {{}}",
    ],
    ids=["removed", "edited", "second removed"],
)
def test_rust_gets_its_old_modules_of_tests_and_keeps_the_new_code(new):
    old = f"fn old() {{}}\n{RUST_TESTS}\nfn between() {{}}\n{MORE_RUST_TESTS}\n"

    assert with_part_of("src/lib.rs", new, old) == (
        f"fn new() {{}}\nfn last() {{}}\n\n{RUST_TESTS}\n\n{MORE_RUST_TESTS}\n"
    )


def test_rust_loses_a_module_of_tests_that_is_new():
    assert with_part_of("a.rs", f"fn a() {{}}\n\n{RUST_TESTS}\n", "") == "fn a() {}\n"


MAKEFILE = """\
PYTHON ?= python3
.PHONY: all
all: lint test  # The first target
lint: ; @ruff check
test: build all
\t-$(PYTHON) run.py \\
\t--fast
\t$(MAKE) -C web
build:
\t${CC} a.c
release:
\tsh release.sh
"""


def test_make_runs_a_target_with_all_that_it_needs():
    def recipes(*targets):
        return {" ".join(each.split()) for each in makefiles.recipes(MAKEFILE, targets)}

    assert recipes("lint") == {"ruff check"}
    assert recipes() == {"ruff check", "python3 run.py --fast", "make -C web", "$UNKNOWN a.c"}


class Files:
    """Stands for the commits of a repository whose only commit has these files."""

    def __init__(self, files):
        self.contents = {f"head:{path}": text.encode() for path, text in files.items()}

    async def read(self, objects):
        return {name: self.contents[name] for name in objects if name in self.contents}

    async def sizes(self, objects):
        return {name: len(content) for name, content in (await self.read(objects)).items()}


FILES = {
    "Makefile": "include rules.mk\nall:\n\t./bin/all\nrelease:\n\tpython app.py\n",
    "rules.mk": "",
    "bin/all": '#!/bin/sh\r\n"$(dirname "$0")/step.py"\r\n./bin/all again\r\n',
    "web/package.json": '{"scripts": {"pretest": "node gen.js", "start": "node app.js"}}',
    **dict.fromkeys(("app.py", "check.py", "want.txt", "my.ini", "bin/step.py"), ""),
    **dict.fromkeys(("web/gen.js", "web/app.js", "cmd/check/main.go"), ""),
}


@pytest.mark.parametrize(
    ("command", "judges", "programs"),
    [
        ("ruff check app.py", "", ""),
        ("A=1 timeout 5m uv run python -W error check.py app.py", "check.py", ""),
        ("python -m app", "", "app.py"),
        ("bash -c 'python app.py'", "", "app.py"),
        ("python app.py | grep 6", "", ""),
        ('test "$(python app.py)" = 6', "", ""),
        ("python check.py | grep ok", "check.py", ""),
        ("python app.py >out && diff -u out want.txt", "want.txt", ""),
        ("python app.py > log", "", "app.py"),
        ("sort want.txt | diff - want.txt", "", ""),
        ("pytest -c my.ini", "my.ini", ""),
        ("make", "Makefile rules.mk bin/all", "bin/step.py"),
        ("cd web && npm test", "", "web/gen.js"),
        ("npm --prefix web run start", "", "web/app.js"),
        ("go run ./cmd/check", "cmd/check/main.go", ""),
        ("echo 'a; b", "", ""),
    ],
)
async def test_a_check_names_the_files_that_it_runs_or_goes_by(command, judges, programs):
    named = await named_scripts.find(Files(FILES), "head", [(command, "")], changed=FILES)

    assert (named.judges, named.programs) == (set(judges.split()), set(programs.split()))


def test_a_test_that_a_check_mentions_is_found_from_the_checks_folder():
    assert "api/tests/a.py" in named_scripts.mentioned([("pytest ./tests/a.py::test_b", "api")])
