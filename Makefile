# Every target sets up what it needs. `make test PYTHON=python3.13 VENV=.venv3.13` uses another Python.
PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
READY = $(VENV)/.ready
MCP_VENV ?= .venv-mcp

# The pre-publish gate. For your own service: make gate BASELINE=FILE TARGET=URL START=COMMAND RULES=FILE DEPENDENCY=
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
BASELINE = .replay-snapshots/baseline-$(VERSION).jsonl
PORT = 8731
BANK_PORT = 8732
TARGET = http://127.0.0.1:$(PORT)
START = "$(BIN)/python" -m samewire.demo.shop --port $(PORT) --bank http://127.0.0.1:$(BANK_PORT) --build $(BUILD)
DEPENDENCY = 127.0.0.1:$(BANK_PORT)=http://127.0.0.1:8733
BUILD = old
RULES =

.PHONY: demo test lint format verbs gate baseline bench install clean

demo: $(READY)
	@"$(BIN)/samewire" demo

# The tests of --state need PostgreSQL. Without it they are skipped, and say how to install it.
test: $(READY) $(MCP_VENV)/.ready
	MCP_PYTHON="$(abspath $(MCP_VENV))/bin/python" "$(BIN)/pytest" -n 4 --dist worksteal $(ARGS)

lint: $(READY)
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

format: $(READY)
	"$(BIN)/ruff" check --fix
	"$(BIN)/ruff" format

# After an edit to proxy/samewire/rules/verbs.yaml.
verbs: $(READY)
	"$(BIN)/python" docs/write_verbs.py

gate: export GATE_START = $(START)
gate: $(READY)
	@"$(BIN)/mitmdump" -q -s addons/replay.py --set "replay_capture=$(BASELINE)" --set "replay_target=$(TARGET)" \
		--set "replay_start=$$GATE_START" --set "replay_dependency=$(DEPENDENCY)" --set "replay_rules=$(RULES)" $(ARGS)

baseline: $(READY)
	"$(BIN)/python" -m samewire.demo.tour "$(BASELINE)"

# Needs nginx and wrk. `make bench ARGS="replay --rounds 1"` runs one measure.
bench: $(READY)
	"$(BIN)/python" -m benchmarks $(ARGS)

install: $(READY)

# uv is only faster. Without bytecode, which uv leaves out unless asked, mitmdump takes three times as long to start.
$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("samewire needs Python 3.11 or later: set PYTHON" * (sys.version_info < (3, 11)) or 0)'
	@echo "Installing into $(VENV)"
	@if command -v uv >/dev/null; then \
		uv venv -q --allow-existing --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" "$(VENV)" && \
		uv pip install -q --python "$(BIN)/python" --compile-bytecode -e '.[dev]'; \
	else \
		$(PYTHON) -m venv "$(VENV)" && "$(BIN)/python" -m pip install -q --disable-pip-version-check -e '.[dev]'; \
	fi
	@touch "$@"

# The MCP peers of the tests cannot share an environment with mitmproxy 11: they need another h11.
$(MCP_VENV)/.ready: tests/peers/requirements.txt
	@if command -v uv >/dev/null; then \
		uv venv -q --allow-existing --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" "$(MCP_VENV)" && \
		uv pip install -q --python "$(MCP_VENV)/bin/python" --compile-bytecode -r "$<"; \
	else \
		$(PYTHON) -m venv "$(MCP_VENV)" && "$(MCP_VENV)/bin/python" -m pip install -q --disable-pip-version-check -r "$<"; \
	fi
	@touch "$@"

clean:
	rm -rf .venv .venv-mcp .venv-postgres .venv3.* dist samewire-demo .*_cache
