# The checks of the CUDA path. docs/gpu.md says what each one shows.
.PHONY: cuda-check gpu-check

$(VENV)/.cuda-tools: tools/requirements-cuda.txt $(VENV)/.installed
	$(PIP) install --quiet -r tools/requirements-cuda.txt
	touch $@

cuda-check: $(VENV)/.cuda-tools
	$(BIN)/python tools/check_cuda_build.py $(ARGS)

# This one sets up nothing: a machine with a GPU may have no network.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(ARGS)
