PYTHON ?= python3
BIN := .venv/bin
# Containers often set this, and each of the tests' many processes would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test test-slow test-system lint openapi

serve: .venv/installed
	$(BIN)/fewpair serve --demo

# Needs nothing but Python.
test: .venv/installed-test
	$(BIN)/pytest -n 2 -m "not system and not slow"

# Whole default fits and jobs.
test-slow: .venv/installed-test
	$(BIN)/pytest -n 2 -m "slow and not system"

# Needs PostgreSQL, SeaweedFS, Chromium and Node.js: see docs/development.md.
test-system: .venv/installed-test
	$(BIN)/pytest -n 2 -m system

lint: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

openapi: .venv/installed
	$(BIN)/python -m fewpair.app.http.api > docs/openapi.json

# A venv stays if its Python is new enough, and is PYTHON where that is named. One that an earlier
# run left in any other state is made again.
IDENTIFY := -c 'import sys; assert sys.version_info >= (3, 11); print(sys.base_prefix, sys.version)'
HAS := $(shell $(BIN)/python $(IDENTIFY) 2>/dev/null)
WANTS := $(if $(filter file,$(origin PYTHON)),$(HAS),$(shell $(PYTHON) $(IDENTIFY) 2>/dev/null))
ifneq ($(or $(HAS),none),$(WANTS))
.PHONY: $(BIN)/pip
endif

$(BIN)/pip:
	@$(PYTHON) $(IDENTIFY) >/dev/null 2>&1 || { \
		echo "fewpair needs Python 3.11 or newer, and $(PYTHON) is not: try make PYTHON=python3.12" >&2; \
		exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml constraints.txt $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-test: pyproject.toml constraints.txt $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[test]'
	touch $@ .venv/installed
