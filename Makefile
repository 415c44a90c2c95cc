PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo models test test-card drills lint histories corpus bench lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock --editable '.[dev]'
	touch $@

# FILE reaches the script through the environment, so any file name works.
demo: $(READY)
	@$(BIN)/python examples/demo.py

# Without it, the tests that run a model are skipped. In CI they fail instead.
# PyTorch goes through pip, so that pip's own settings can lead to a build without CUDA.
models: $(READY)
	$(BIN)/pip install --quiet torch==2.16.0
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock --editable '.[models]' transformers==5.27.1

# Without npm, the tests that need the players are skipped. In CI they fail instead.
node_modules: package.json
	if command -v npm >/dev/null; then npm install --silent --no-package-lock && touch $@; fi

# The tests start hundreds of processes, and some machines keep Python from caching what it compiles.
# Many wait for a lease or a stream, so it takes three at once to fill two cores.
test: $(READY) node_modules
	$(BIN)/python -m compileall -q rushes activities workflows workers
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

test-card: $(READY)
	$(BIN)/pytest tests/card $(ARGS)

drills: $(READY)
	$(BIN)/python -m tests.drills $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

histories: $(READY)
	$(BIN)/python -m tests.replay.recording $(ARGS)

corpus: $(READY)
	$(BIN)/python -m tests.corpus "$$DIR"

.venv/.bench: $(READY) benchmarks/requirements.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement benchmarks/requirements.txt
	touch $@

bench-sharing: .venv/.bench

bench: .venv/.bench
	$(BIN)/python -m benchmarks.compare $(ARGS)
	$(BIN)/python -m benchmarks.waiting

bench-%: $(READY)
	$(BIN)/python -m benchmarks.$* $(ARGS)

lock: $(READY)
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --extra dev pyproject.toml --output-file requirements.lock
