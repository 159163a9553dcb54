# The kernels' tests on other builds of the library. Each is loaded ahead of the installed one.
.PHONY: sanitize clang-check arm-check

CMAKE := $(BIN)/cmake
CONFIGURE := $(CMAKE) -G Ninja --log-level=ERROR -DCMAKE_MAKE_PROGRAM=$(BIN)/ninja
CONFIGURE_XGNN := $(CONFIGURE) -S . -DXGNN_CUDA=OFF -DPython_EXECUTABLE=$(BIN)/python \
	-Dnanobind_DIR=$$($(BIN)/python -m nanobind --cmake_dir)
# Both frameworks call the same kernels, and torch spends no time on compiling.
KERNEL_TESTS := tests/ops/test_{bad_input,operators,properties,attention,sparse_product,points,coarsening}.py \
	tests/kernels/test_{cpu_kernels,sweep,sweep_calls}.py -m 'not slow'
CHOSEN := not (jax and not corrupt and not raise) and not flax and not linen and not equinox and not dataloader and not symbol_leaks
CPU_TESTS := $(KERNEL_TESTS) tests/ops/test_numerics.py -k '$(CHOSEN) and not emulated'

# Leak checks would report Python.
SANITIZED := $(abspath build/sanitize)
SANITIZED_DEVICES ?= cpu,emulated
EMULATED = $(findstring emulated,$(SANITIZED_DEVICES))
PRELOADED = $(foreach name,libasan.so libstdc++.so,$(shell $(CXX) -print-file-name=$(name))) \
	$(if $(EMULATED),$(SANITIZED)/libxgnn_emulated.so) $(SANITIZED)/xgnn/kernels/libxgnn_kernels.so
sanitize: setup
	$(CONFIGURE_XGNN) -B $(SANITIZED) -DCMAKE_CXX_FLAGS=-O0 -DXGNN_SANITIZE=ON -DXGNN_EMULATOR=ON
	$(CMAKE) --build $(SANITIZED) --target xgnn_kernels $(if $(EMULATED),xgnn_emulated)
	XGNN_BUILD=$(SANITIZED) XGNN_TEST_DEVICES=$(SANITIZED_DEVICES) \
	ASAN_OPTIONS=detect_leaks=0:alloc_dealloc_mismatch=0:allocator_may_return_null=1 \
	LD_PRELOAD="$(PRELOADED)" $(PYTEST) $(KERNEL_TESTS) \
		-k '$(CHOSEN)$(if $(EMULATED),, and not emulated)' $(ARGS)

CLANG ?= clang++
clang-check: setup
	$(CONFIGURE_XGNN) -B build/clang -DCMAKE_CXX_COMPILER=$(CLANG)
	$(CMAKE) --build build/clang
	XGNN_TEST_DEVICES=cpu LD_PRELOAD=$(abspath build/clang/xgnn/kernels/libxgnn_kernels.so) \
	$(PYTEST) $(CPU_TESTS)

# The defaults suit Debian's g++-aarch64-linux-gnu and qemu-user.
ARM_CXX ?= aarch64-linux-gnu-g++
QEMU ?= qemu-aarch64 -L /usr/aarch64-linux-gnu
arm-check: setup
	$(CONFIGURE) -S tools/qemu -B build/arm/client
	$(CONFIGURE) -S tools/qemu -B build/arm/server -DCMAKE_CXX_COMPILER=$(ARM_CXX) \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
	$(CMAKE) --build build/arm/client && $(CMAKE) --build build/arm/server
	XGNN_TEST_DEVICES=cpu XGNN_QEMU="$(QEMU) $(abspath build/arm/server/server)" \
	LD_PRELOAD=$(abspath build/arm/client/libclient.so) $(PYTEST) $(CPU_TESTS)
