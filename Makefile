# Every target sets up what it needs in $(VENV), and rebuilds only what changed.
VENV ?= .venv
PYTHON ?= python3
BIN := $(abspath $(VENV))/bin
SHELL := bash
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist worksteal -q
PIP := $(BIN)/python -m pip
# The build reads both from the environment. docs/gpu.md explains them.
export XGNN_CUDA_ARCHS ?= native
export XGNN_QUICK_LEVELS ?= OFF
# Each worker and subprocess would otherwise compile the same Python again.
unexport PYTHONDONTWRITEBYTECODE
unexport MAKEFLAGS  # the builds count the cores themselves
# With ccache, a build in another clone reuses this one's objects.
ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CMAKE_CUDA_COMPILER_LAUNCHER := ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
endif
JAX_DEFAULTS_TESTS = $(shell grep -rl --include='test_*.py' mark.jax_defaults tests)
NATIVE_SOURCES = $(shell find xgnn xla_ffi torch_bridge tools -name '*.h' -o -name '*.cu' -o -name '*.cpp')

.PHONY: setup demo test test-slow test-jax-defaults test-full faults bench lint format

$(VENV)/.installed: requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) install --quiet -r requirements-dev.txt
	touch $@

setup: $(VENV)/.installed
	@echo "Building xgnn; the first time takes a few minutes"
	@PATH="$(BIN):$$PATH" $(PIP) install --quiet --no-deps --no-build-isolation --editable . \
		-Cbuild-dir=build/dev -Ccmake.define.XGNN_EMULATOR=ON
	@$(BIN)/python -c "from xgnn.kernels import cuda; print('Built with', cuda.build())"

demo: setup
	$(BIN)/python examples/jax_to_torch.py $(DATA)

test: setup
	PATH="$(BIN):$$PATH" $(PYTEST) -m 'not slow' $(ARGS)

test-slow: setup
	PATH="$(BIN):$$PATH" $(PYTEST) -m slow $(ARGS)

test-jax-defaults: setup
	XGNN_TEST_JAX_DEFAULTS=1 $(BIN)/python -m pytest -q $(JAX_DEFAULTS_TESTS) $(ARGS)

test-full: setup
	PATH="$(BIN):$$PATH" $(PYTEST) --full $(ARGS)
	XGNN_TEST_JAX_DEFAULTS=1 $(PYTEST) --full $(JAX_DEFAULTS_TESTS) $(ARGS)

faults: setup
	PATH="$(BIN):$$PATH" $(BIN)/python tools/plant_faults.py $(ARGS)

# Without ARGS it runs every benchmark, and rewrites the manual's figures. See docs/performance.md.
bench: setup
	$(PIP) install --quiet -c requirements-dev.txt -r benchmarks/requirements.txt
	$(PIP) install --quiet --no-deps -r benchmarks/requirements-no-deps.txt
	$(BIN)/python -m $(if $(ARGS),benchmarks $(ARGS),benchmarks.suite $(SUITE))

# mypy and import-linter see the three source folders as one package through a tree of links.
# -S keeps the editable install from finding them elsewhere.
lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/xgnn
	ln -s $(abspath $(wildcard xgnn/*) xla_ffi torch_bridge) build/typed/xgnn
	cd build/typed && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy xgnn
	cd build/typed && PYTHONPATH=$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])') \
		$(BIN)/python -S $(BIN)/lint-imports ../../.importlinter --no-logo --no-cache
	$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)

include tools/builds.mk tools/cuda.mk tools/docs.mk tools/packages.mk

format: $(VENV)/.installed
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/clang-format -i $(NATIVE_SOURCES)
