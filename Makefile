PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve test test-system lint openapi

serve: .venv/installed
	$(BIN)/fewpair serve --demo

# Needs nothing but Python.
test: .venv/installed-test
	$(BIN)/pytest -n 2 -m "not system"

# Needs PostgreSQL, SeaweedFS, Chromium and Node.js: see docs/development.md.
test-system: .venv/installed-test
	$(BIN)/pytest -n 2 -m system

lint: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

openapi: .venv/installed
	$(BIN)/python -m fewpair.app.http.api > docs/openapi.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-test: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[test]'
	touch $@ .venv/installed
