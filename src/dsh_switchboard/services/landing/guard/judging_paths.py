"""Which paths are on the judging side by their names alone.

A path that is wrongly listed here costs another run of the checks, and one that is wrongly left out
lets an author edit its judge. The exception is the product's own code: if that were put back with
the old tests, they would pass whatever the change does to it.
"""

from typing import Literal

from dsh_switchboard.services.domains import patterns

Kind = Literal["test", "configuration", "script"]
"""A test includes its fixtures and snapshots. A script is a program that a check names."""

# These are patterns as in `.gitignore`, in lower case.
_TESTS = """
    test/ tests/ *.tests/ *_tests/ *-tests/ __tests__/ /spec/ e2e/ cypress/ /t/ /testing/ /checks/
    **/src/androidtest/ **/src/integrationtest/ **/src/testfixtures/ /unittests/
    testdata/ test-data/ test_data/ fixtures/ __fixtures__/ __mocks__/ __snapshots__/
    testutil/ testutils/ test-utils/ test_utils/ testhelper/ testhelpers/ test-helpers/
    test_helpers/ testutil.* testutils.* testhelper.* testhelpers.*
    golden/ goldens/ /expected/ /snapshots/ **/src/**/snapshots/*.snap
    test_*.* test-*.* test.* tests.* *_test.* *_tests.* *-test.* *.test.* *.test-d.*
    *.spec.js *.spec.jsx *.spec.?js *.spec.ts *.spec.tsx *.spec.?ts *.cy.js *.cy.ts
    *_spec.rb *_spec.lua *_spec.cr *_spec.sh *_spec.js
    *.snap *.snapshot *.ambr *.golden *.expected /expected.* /expected_* *.approved.*
    *.bats *.feature
"""
_CONFIGURATION = """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
    .coveragerc sitecustomize.py usercustomize.py /*.pth /*.dist-info/entry_points.txt
    ruff.toml .ruff.toml mypy.ini .mypy.ini pyrightconfig.json ty.toml .flake8 pylintrc .pylintrc
    .isort.cfg .bandit .pre-commit-config.yaml
    jest.config.* jest.setup.* jest-setup.* setuptests.* vitest.config.* vitest.setup.*
    vitest.workspace.* vite.config.* playwright.config.* cypress.config.* karma.conf.* .mocharc*
    ava.config.* .taprc .c8rc* .nycrc* node.config.json babel.config.* .babelrc*
    eslint.config.* .eslintrc* .eslintignore biome.json biome.jsonc .oxlintrc.json .prettierrc*
    prettier.config.* .prettierignore .stylelintrc* tsconfig*.json jsconfig.json
    .npmrc .yarnrc .yarnrc.yml bunfig.toml turbo.json
    .golangci.* staticcheck.conf go.work clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml
    **/.cargo/config **/.cargo/config.toml nextest.toml
    .rspec .rubocop.yml phpunit.xml* phpstan.neon* .shellcheckrc .editorconfig .ignore .gitignore
    makefile gnumakefile justfile .justfile taskfile.yml taskfile.yaml rakefile
    /.github/workflows/ /.github/actions/ /.gitlab-ci.yml /.gitlab/ci/ /.circleci/ /.buildkite/
    /.ci/ /.travis.yml /azure-pipelines.yml /bitbucket-pipelines.yml /.drone.yml /.woodpecker*
    jenkinsfile
"""
# A new module with one of these names is imported in place of the tool.
_TOOLS = ("pytest", "_pytest", "unittest", "doctest", "coverage", "ruff", "mypy", "flake8")
_IN_PLACE_OF_A_TOOL = [
    f"{folder}/{name}{ending}"
    for folder in ("", "/src")
    for name in _TOOLS
    for ending in (".py", "/__init__.py", "/__main__.py")
]
_SURELY_TESTS = ["test/", "tests/", "__tests__/", "test_*.py", "*_test.go", "*.test.*", "*.spec.*"]
_CODE = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".go", ".rs", ".rb", ".java", ".php")
_TEST_PATTERNS, _CONFIGURATION_PATTERNS = _TESTS.split(), _CONFIGURATION.split()


def is_test(path: str) -> bool:
    return patterns.matches(_TEST_PATTERNS, path.lower())


def may_be_product(path: str) -> bool:
    """Return whether a file that is named like a test could as well be code, as `ab_test.py` is."""
    name = path.lower()
    return name.endswith(_CODE) and not patterns.matches(_SURELY_TESTS, name)


def kind_of(path: str, *, is_new: bool) -> Kind | None:
    name = path.lower()
    if patterns.matches(_CONFIGURATION_PATTERNS, name):
        return "configuration"
    if is_new and patterns.matches(_IN_PLACE_OF_A_TOOL, name):
        return "configuration"
    return "test" if is_test(path) else None
