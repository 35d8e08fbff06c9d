# `make demo` and `make test` need only Python 3.11 or later; they set up .venv themselves.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format docs test-install clean

demo: .venv/installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" stream-nb demo $(ARGS)
	@echo "  (after: . $(BIN)/activate)"

# Compiling first saves each test process from doing it at once.
test: .venv/installed-dev
	$(BIN)/python -c "from stream_nb.cli.terminal import announce_compiling; \
		from stream_nb.model.core import warm_up; warm_up(announce_compiling)"
	$(BIN)/pytest -n 3 --dist loadgroup $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: .venv/installed-dev
	$(BIN)/python -m tests.support.settings_page

# Installs a built wheel, and the last commit by its git URL, in new environments and runs both.
test-install: .venv/installed-dev
	$(BIN)/pytest -m install $(ARGS)

clean:
	rm -rf .venv build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"stream-nb needs Python 3.11 or later; name one like this: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing stream-nb into .venv"
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing stream-nb and its test tools into .venv"
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed
