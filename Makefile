PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: serve test test-fast lint benchmark gpu

serve: .venv/.serve
	$(BIN)/callgrade serve $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

test-fast: .venv/.test-fast
	$(BIN)/pytest tests/unit $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.benchmark
	$(BIN)/python -m benchmarks.speed $(ARGS)

# In an environment of its own, because onnxruntime's CPU and GPU wheels overwrite each other.
gpu: .venv/gpu/.ready
	.venv/gpu/bin/pytest tests/end_to_end/test_gpu.py
	.venv/gpu/bin/python -m benchmarks.gpu

$(BIN)/pip:
	$(PYTHON) -m venv .venv

EXTRAS.serve := postgresql
EXTRAS.test-fast := postgresql,dev
EXTRAS.test := postgresql,train,dev
EXTRAS.benchmark := postgresql,train,dev,benchmarks

.venv/.serve .venv/.test-fast .venv/.test .venv/.benchmark: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS$*)]'
	touch $@

.venv/gpu/.ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv/gpu
	.venv/gpu/bin/pip install --quiet --editable '.[$(EXTRAS.test)]'
	.venv/gpu/bin/pip uninstall --quiet --yes onnxruntime
	.venv/gpu/bin/pip install --quiet 'onnxruntime-gpu[cuda,cudnn]'
	touch $@
