# libxgnn_emulated: the product's CUDA sources, unchanged, on the emulator. It is never installed.
# The tests load it ahead of libxgnn_kernels, so the real bindings call its CUDA entry points.
include(../emulator.cmake)

set(kernels "${PROJECT_SOURCE_DIR}/xgnn/kernels")
file(CONFIGURE OUTPUT architectures.h CONTENT "#define XGNN_ARCHITECTURES \"sm_75 compute_75\"\n")

add_library(xgnn_emulated MODULE staging.cpp "${kernels}/call.cpp")
xgnn_emulate(xgnn_emulated ${XGNN_CUDA_SOURCES})
target_compile_definitions(xgnn_emulated PRIVATE XGNN_CUDA XGNN_TARGET=gpu)
target_compile_options(xgnn_emulated PRIVATE ${XGNN_KERNEL_FLAGS})
target_include_directories(xgnn_emulated PRIVATE "${kernels}" "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(xgnn_emulated SYSTEM PRIVATE "${jaxlib_folder}/include")
set_target_properties(xgnn_emulated PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
