# libxgnn_kernels: every .cu file in this folder, built for each SIMD level and, with nvcc, for CUDA.

set(XGNN_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF, or AUTO for when nvcc is found")
set(XGNN_CUDA_ARCHS native CACHE STRING "native, all, or compute capabilities such as 80,90")
option(XGNN_CUDA_ONLY "Leave out the CPU kernels: the library can be inspected, but not loaded" OFF)
set(XGNN_QUICK_LEVELS OFF CACHE STRING
    "Optimise every SIMD level (OFF), this machine's (ON), or this machine's and AVX2 (AUTO)")

file(GLOB kernels CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.cu")
set(XGNN_CUDA_SOURCES ${kernels} "${CMAKE_CURRENT_SOURCE_DIR}/cuda/dispatch.cu" CACHE INTERNAL "")
# Integers wrap as in the frameworks. pack.h says why contraction is off.
set(XGNN_KERNEL_FLAGS -fwrapv -ffp-contract=off -fno-trapping-math -fno-math-errno -Wall
    -Wno-psabi CACHE INTERNAL "")

add_library(xgnn_kernels SHARED call.cpp runs.cpp)
if(NOT XGNN_CUDA_ONLY)
  target_sources(xgnn_kernels PRIVATE cpu/dispatch.cpp cpu/host.cpp)
endif()
target_include_directories(xgnn_kernels PUBLIC .)
install(TARGETS xgnn_kernels LIBRARY DESTINATION xgnn/kernels)

function(xgnn_add_cpu_level level)
  add_library(xgnn_${level} OBJECT)
  foreach(kernel IN LISTS kernels)
    cmake_path(GET kernel STEM name)
    file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include \"${kernel}\"\n")
    target_sources(xgnn_${level} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  endforeach()
  target_compile_definitions(xgnn_${level} PRIVATE XGNN_TARGET=${level})
  target_compile_options(xgnn_${level} PRIVATE ${XGNN_KERNEL_FLAGS} ${ARGN})
  if(XGNN_SANITIZE OR (DEFINED optimised AND NOT level IN_LIST optimised))
    target_compile_definitions(xgnn_${level} PRIVATE XGNN_QUICK_BUILD)
    target_compile_options(xgnn_${level} PRIVATE -O0)
  else()
    # The kernels unroll themselves. -O3 gains nothing, and takes much longer to build.
    target_compile_options(xgnn_${level} PRIVATE -O2 -ftree-vectorize)
  endif()
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)  # ccache would not cache what uses a precompiled header
    target_precompile_headers(xgnn_${level} PRIVATE device.h)
  endif()
  target_link_libraries(xgnn_kernels PRIVATE xgnn_${level})
endfunction()

# The lowest level is linked first, so that it provides any symbol that the levels share.
if(XGNN_CUDA_ONLY)
  message(STATUS "xgnn: leaving out the CPU kernels")
elseif(XGNN_SANITIZE)  # sanitized code is slow to build, and the levels share their source
  xgnn_add_cpu_level(generic -march=native)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  if(XGNN_QUICK_LEVELS)
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -march=native -dM -E -x c++ /dev/null
                    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
    if(macros MATCHES "__AVX512VL__")
      set(optimised avx512)
    elseif(macros MATCHES "__AVX2__")
      set(optimised avx2)
    else()
      set(optimised sse2)
    endif()
  endif()
  if(XGNN_QUICK_LEVELS STREQUAL "AUTO")
    list(APPEND optimised avx2)  # so the build stays fast on nearly any machine that it is copied to
  endif()
  xgnn_add_cpu_level(sse2)
  xgnn_add_cpu_level(avx2 -mavx2 -mfma -mf16c)
  if(XGNN_QUICK_LEVELS STREQUAL "AUTO" AND NOT "avx512" IN_LIST optimised)
    # A better processor would choose the unoptimised level over the optimised AVX2.
    target_compile_definitions(xgnn_kernels PRIVATE XGNN_WITHOUT_AVX512)
  else()
    xgnn_add_cpu_level(avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512vl -mavx512bw -mavx512dq)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  xgnn_add_cpu_level(neon)
else()
  xgnn_add_cpu_level(generic)
endif()
if(TARGET xgnn_generic)
  target_compile_definitions(xgnn_kernels PRIVATE XGNN_ONE_LEVEL)
endif()

if(XGNN_CUDA)
  include(CheckLanguage)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE)  # look again: nvcc may have been installed since
  endif()
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT XGNN_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "XGNN_CUDA is ${XGNN_CUDA}, but no working nvcc was found. "
                        "Put it on PATH, or name it in CUDACXX.")
  endif()
endif()
if(NOT XGNN_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(WARNING "xgnn is being built for the CPU only: nvcc was not found, or XGNN_CUDA is OFF. "
                  "Arrays on a GPU will use the slower portable form.")
  target_sources(xgnn_kernels PRIVATE cuda/absent.cpp)
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.0)
  message(FATAL_ERROR "xgnn needs nvcc 12 or newer, not ${CMAKE_CUDA_COMPILER_VERSION}. "
                      "Set XGNN_CUDA=OFF to build for the CPU only.")
endif()
include(cuda/architectures.cmake)
xgnn_choose_architectures(architectures)
list(GET architectures -1 ptx)
list(JOIN architectures "," codes)
message(STATUS "xgnn: building the CUDA kernels for ${codes}")

add_library(xgnn_cuda OBJECT ${XGNN_CUDA_SOURCES})
set_target_properties(xgnn_cuda xgnn_kernels PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES OFF
                      CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static)
target_compile_definitions(xgnn_cuda PRIVATE XGNN_CUDA XGNN_TARGET=gpu)
string(REPLACE "," " " names "${codes}")
file(CONFIGURE OUTPUT architectures.h CONTENT "#define XGNN_ARCHITECTURES \"${names}\"\n")
target_include_directories(xgnn_cuda PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# Diagnostic 177 is about unused members, and some are for the CPU alone.
target_compile_options(xgnn_cuda PRIVATE -arch=${ptx} -code=${codes} --fmad=false
                       --expt-relaxed-constexpr -diag-suppress=177
                       -Xfatbin=-compress-all -Xptxas=--warn-on-spills)
find_package(Threads REQUIRED)
target_link_libraries(xgnn_kernels PRIVATE xgnn_cuda Threads::Threads)
# Keep the static CUDA runtime to ourselves: the frameworks bring their own.
target_link_options(xgnn_kernels PRIVATE LINKER:--exclude-libs,ALL)
