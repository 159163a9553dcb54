# The CUDA emulator, for tests only.
#
#   include(tools/emulator/emulator.cmake)
#   xgnn_emulate(my_library kernel.cu ...)
#
# The emulator and the kernels must end up in the same shared library or executable.
# With XGNN_SANITIZE on, ASan and UBSan watch the kernels in place of the emulator's own hooks.
include_guard(GLOBAL)

find_package(Threads REQUIRED)

set(sources access collectives control cost device_memory errors fiber host image runtime
            scheduler signals)
if(NOT XGNN_SANITIZE)
  list(APPEND sources hooks)
endif()
list(TRANSFORM sources REPLACE ".+" "${CMAKE_CURRENT_LIST_DIR}/\\0.cpp")

# An object library, so that the linker keeps control functions that only ctypes calls.
add_library(xgnn_emulator OBJECT ${sources})
unset(sources)
set_target_properties(xgnn_emulator PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  INTERPROCEDURAL_OPTIMIZATION OFF)
target_compile_features(xgnn_emulator PUBLIC cxx_std_20)
target_include_directories(xgnn_emulator PUBLIC "${CMAKE_CURRENT_LIST_DIR}/include")
target_link_libraries(xgnn_emulator PUBLIC Threads::Threads)
# A process may hold two emulators, and each library's kernels must call their own.
target_link_options(xgnn_emulator INTERFACE LINKER:-Bsymbolic-functions)
# Switching stacks by hand would break a hardware shadow stack, so do not claim to support one.
target_compile_options(xgnn_emulator PRIVATE -O2 -Wall -Wextra -fcf-protection=none)

if(XGNN_SANITIZE)
  target_compile_definitions(xgnn_emulator PRIVATE EMULATOR_SANITIZE)
  target_compile_options(xgnn_emulator PRIVATE -fsanitize=address)
  target_link_options(xgnn_emulator INTERFACE -fsanitize=address,undefined)
endif()

function(xgnn_emulate target)
  # -O1 whatever the build type: it compiles fast, and keeps accesses as the source has them.
  set(options -x c++ -O1 -fno-lto -fno-strict-aliasing -Wno-unknown-pragmas)
  if(XGNN_SANITIZE)
    list(APPEND options -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # These flags never reach the linker, so the calls that they plant go to hooks.cpp.
    # A load hoisted out of its condition would show as a race that the source does not have.
    list(APPEND options -fsanitize=thread,alignment,bounds-strict -fno-tree-loop-im
                        --param=tsan-instrument-func-entry-exit=0
                        --param=tsan-distinguish-volatile=1)
  else()
    list(APPEND options -fsanitize=thread,alignment,array-bounds
                        -fno-sanitize-thread-func-entry-exit
                        -mllvm -tsan-instrument-read-before-write
                        -mllvm -tsan-distinguish-volatile)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # A template's shared array would otherwise be one object for all libraries in the process.
    list(APPEND options -fno-gnu-unique)
  endif()
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target}
    PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "${options}")
  target_sources(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE xgnn_emulator)
endfunction()
