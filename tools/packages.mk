# The sdist and the wheel, and the checks on them. Python 3.12 or newer gives the abi3 wheel.
.PHONY: dist install-check version-check
WHEEL_PYTHON ?= python3.12
NEWEST_PYTHON ?= $(WHEEL_PYTHON)

build/packaging/bin/auditwheel:
	$(WHEEL_PYTHON) -m venv build/packaging
	build/packaging/bin/pip install --quiet build auditwheel

# The wheel is built from the sdist. `make dist XGNN_CUDA_ARCHS=` has every architecture.
dist: build/packaging/bin/auditwheel
	rm -rf dist
	XGNN_CUDA_ARCHS="$(XGNN_CUDA_ARCHS)" build/packaging/bin/python -m build

install-check: dist
	$(PYTHON) tools/check_install.py $(WHEEL_PYTHON) build/packaging/bin/auditwheel

version-check: dist
	$(PYTHON) tools/check_versions.py $(WHEEL_PYTHON) $(NEWEST_PYTHON)
