# Needs Python 3.11 or newer. Each target sets up what it uses in .venv, and on Debian or Ubuntu
# installs the few system packages that are missing.
# ARGS is passed on, as in `make run ARGS="--port 8080"` or `make test ARGS="-k mail"`.

NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for each in python3 python3.15 python3.14 python3.13 python3.12 python3.11 python; do \
	$$each -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$each && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PINNED := --constraint constraints.txt --build-constraint constraints.txt
BIOME := @biomejs/biome@2.6.11
CLIENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
RUNNERS := jest@30.5.2 vitest@3.2.4 vite@6.4.6 husky@9.1.7 lint-staged@15.5.2 lefthook@2.3.3
OLDER_DSH := deepseek-harness-runtime-bin==0.1.5rc1
# Twice as many as CI has cores, since many tests spend time waiting for other programs.
WORKERS ?= 4
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup -ra
QUICK_TESTS := tests/core tests/store tests/shim tests/features/test_mail.py

.PHONY: run demo install package setup test test-quick test-postgres test-windows fuzz lint
.PHONY: docs examples generate bench soak sandbox

run: .venv/.product sandbox
	$(BIN)/switchboard web $(ARGS)

demo: .venv/.product sandbox
	$(BIN)/switchboard demo $(ARGS)
	@echo "To get that command, run: make install"

# The link leads into this clone, so the command follows `git pull`.
install: .venv/.extras sandbox
	@scripts/link-command "$(CURDIR)/$(BIN)/switchboard"

package: .venv/.product
	@rm -f dist/dsh_switchboard-*.whl
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check \
		--build-constraint constraints.txt --no-deps --wheel-dir dist .
	@ls dist/*.whl

setup: .venv/.tools .venv/.older-dsh .venv/.clients .venv/.runners

test: setup
	@scripts/install-programs git bwrap git-lfs gpg-agent ssh-keygen
	$(PYTEST) $(ARGS)

test-quick: .venv/.tools
	$(PYTEST) $(QUICK_TESTS) -k "not postgres" $(ARGS)

# Every test of stored behaviour on PostgreSQL. CI has time for only some of these.
test-postgres: .venv/.tools
	$(PYTEST) --postgres $(ARGS)

# Under Wine, and not part of CI. docs/how-to/windows.md says what it needs.
test-windows: .venv/.product
	.ci/test-windows $(ARGS)

MINUTES ?= 5
fuzz: .venv/.tools
	$(BIN)/pytest tests/fuzz --fuzz-minutes $(MINUTES) --timeout 0 -rP --show-capture stdout $(ARGS)

# Biome, which checks the JavaScript, also needs npm.
lint: .venv/.tools
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes $(BIOME) ci

# Builds the manual into site/, and fails on a broken link.
docs: .venv/.tools
	$(BIN)/zensical build --clean --strict

# Runs the manual's commands, and writes their output into each page where it has changed.
examples: setup
	$(PYTEST) tests/manual --rewrite-examples $(ARGS)

generate: .venv/.tools
	$(BIN)/python -m scripts

bench: setup sandbox
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/.tools sandbox
	$(BIN)/python -m benchmarks.soak $(ARGS)

# This waits for the installation, since two runs of apt cannot go on at once.
sandbox: | .venv/.product
	@scripts/install-programs git bwrap

.venv/.product: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer was not found. Set PYTHON to its path."; exit 1; }
	@PYTHON="$(PYTHON)" scripts/install-programs venv
	@echo "Installing Switchboard and dsh into .venv. This is done once, and takes about a minute."
	test -x $(BIN)/pip || "$(PYTHON)" -m venv .venv
	$(INSTALL) --constraint constraints.txt --upgrade pip
	$(INSTALL) $(PINNED) --editable .
	@touch $@

.venv/.extras: .venv/.product
	$(INSTALL) $(PINNED) --editable ".[postgres,mcp]"
	@touch $@

.venv/.tools: .venv/.extras
	$(INSTALL) $(PINNED) --editable ".[postgres,mcp]" --group dev
	@touch $@

# A second, older host in a folder of its own, for the compatibility tests.
.venv/.older-dsh: | .venv/.product
	$(INSTALL) --no-deps --upgrade --target .venv/older-dsh $(OLDER_DSH)
	@touch $@

# The real Claude Code and Codex. Without npm, their tests skip.
.venv/.clients: Makefile | .venv/.product
	! command -v npm >/dev/null || npm install --silent --prefix .venv/clients $(CLIENTS)
	@touch $@

# Projects' test runners and managers of hooks. Without npm, the tests that use them skip.
# Their install scripts are not run, since that of lefthook would put hooks into this checkout.
.venv/.runners: Makefile | .venv/.product
	! command -v npm >/dev/null || npm install --silent --ignore-scripts --prefix .venv/runners $(RUNNERS)
	@touch $@
