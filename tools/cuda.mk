# The checks of the CUDA path. docs/gpu.md says what each one shows.
.PHONY: cuda-check xla-check gpu-check

$(VENV)/.cuda-tools: tools/requirements-cuda.txt $(VENV)/.installed
	$(PIP) install --quiet -r tools/requirements-cuda.txt
	touch $@

# Where `make setup` has built every architecture, nothing is compiled again.
cuda-check: $(VENV)/.cuda-tools xla-check
	$(BIN)/python tools/check_cuda_build.py $(or $(ARGS),$(if $(filter-out all,$(XGNN_CUDA_ARCHS)),,--built --build build/dev))

# The plugin must match jaxlib. It is kept out of $(VENV), where JAX would load it in every test.
JAXLIB := $(shell sed -n 's/^jaxlib==//p' requirements-dev.txt)
XLA_PLUGIN := build/xla-plugin-$(JAXLIB)
$(XLA_PLUGIN)/.installed: | $(VENV)/.installed
	$(PIP) install --quiet --no-deps --upgrade --target $(XLA_PLUGIN) \
		jax-cuda13-pjrt==$(JAXLIB) jax-cuda13-plugin==$(JAXLIB)
	touch $@

xla-check: setup $(XLA_PLUGIN)/.installed
	PYTHONPATH=$(XLA_PLUGIN) $(BIN)/python tools/check_xla_cuda.py

# This one sets up nothing: a machine with a GPU may have no network.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(ARGS)
