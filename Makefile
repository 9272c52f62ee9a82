PYTHON ?= python$(file < .python-version)
BIN := .venv/bin
# A folder with MNIST's files, for the benchmarks. Without it they are downloaded.
DATA := $(if $(DATA_DIR),--data-dir $(DATA_DIR))

.PHONY: quickstart test lint gpu leaderboard verify

quickstart: .venv/installed
	$(BIN)/nesybench run quick --out results/quick

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu: .venv/installed-dev
	$(BIN)/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "no GPU found")'
	$(BIN)/pytest -q -m gpu
	$(BIN)/python benchmarks/logic.py --device cuda
	$(BIN)/python benchmarks/training.py --device cuda --epochs 10 --tasks mnist-set2-c8,mnist-c8-len200 $(DATA)

leaderboard: .venv/installed
	$(BIN)/nesybench leaderboard leaderboard --out leaderboard/site

verify: .venv/installed
	$(BIN)/nesybench verify leaderboard --no-train $(DATA)

$(BIN)/python:
	@command -v $(PYTHON) >/dev/null || { echo "nesybench needs $(PYTHON); install it, or pass PYTHON=/path/to/it"; exit 1; }
	$(PYTHON) -m venv .venv

# Beside a clone called nesybench, Python would take that folder for the package: it prefers any
# folder on its path to pip's editable hook, and a real package on its path to any folder.
.venv/source: | $(BIN)/python
	mkdir $@ && ln -s ../../nesybench $@/nesybench
	echo ../../../source > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/nesybench-source.pth"

.venv/installed: pyproject.toml | .venv/source
	@echo "Installing into .venv. On Linux that takes 6 GB, mostly PyTorch's CUDA libraries."
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: pyproject.toml | .venv/source
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/installed
