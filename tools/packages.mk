# The sdist and the wheel, and the checks on them. Python 3.12 or newer gives the abi3 wheel.
.PHONY: dist install-check version-check oldest-check newest-check library-check workflow-check wheels
WHEEL_PYTHON ?= python3.12
NEWEST_PYTHON ?= $(WHEEL_PYTHON)

build/packaging/bin/auditwheel:
	$(WHEEL_PYTHON) -m venv build/packaging
	build/packaging/bin/pip install --quiet build auditwheel

# The wheel is built from the sdist. It is for other machines too, so it has every SIMD level
# optimised, and every GPU architecture unless the caller names some.
WHEEL_ARCHS := $(if $(filter file,$(origin XGNN_CUDA_ARCHS)),all,$(XGNN_CUDA_ARCHS))
dist: build/packaging/bin/auditwheel
	rm -rf dist
	XGNN_CUDA_ARCHS="$(WHEEL_ARCHS)" XGNN_QUICK_LEVELS=OFF build/packaging/bin/python -m build

install-check: dist
	$(PYTHON) tools/check_install.py $(WHEEL_PYTHON) build/packaging/bin/auditwheel $(ARGS)

# Debian has no actionlint; conda-forge, Homebrew and Go do. Without it on PATH, Go fetches it.
ACTIONLINT ?= $(or $(shell command -v actionlint),go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12)
build/cibuildwheel/bin/cibuildwheel:
	$(PYTHON) -m venv build/cibuildwheel
	build/cibuildwheel/bin/pip install --quiet cibuildwheel==4.4.0

# Neither of these builds anything.
workflow-check: build/cibuildwheel/bin/cibuildwheel
	$(ACTIONLINT)
	$< --platform linux --archs x86_64 --print-build-identifiers

# This one needs Docker or Podman, and writes to dist/wheels.
wheels: build/cibuildwheel/bin/cibuildwheel
	$< --platform linux --output-dir dist/wheels $(ARGS)

# uv can resolve to the oldest versions, which pip cannot.
UV := $(abspath build/uv)/bin
WITH_UV := UV_SYSTEM_CERTS=1 PATH="$(UV):$$PATH"

$(UV)/uv:
	$(PYTHON) -m venv build/uv
	$(UV)/pip install --quiet uv==0.13.15

version-check: oldest-check newest-check

oldest-check: $(UV)/uv
	$(WITH_UV) $(PYTHON) tools/check_versions.py oldest $(ARGS)

newest-check: $(UV)/uv dist
	$(WITH_UV) $(PYTHON) tools/check_versions.py newest $(NEWEST_PYTHON) $(ARGS)

library-check: $(UV)/uv setup
	$(WITH_UV) $(BIN)/python tools/check_versions.py libraries $(ARGS)
