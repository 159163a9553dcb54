cmake_minimum_required(VERSION 3.26)
project(xgnn LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

option(XGNN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(XGNN_EMULATOR "Also build the CUDA emulator, which only the tests use" OFF)

if(XGNN_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(xgnn/kernels)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# A Python module at `folder` in the package, linked to the kernel library.
function(xgnn_add_module name folder source)
  nanobind_add_module(${name} STABLE_ABI NB_STATIC NB_DOMAIN xgnn ${source})
  target_link_libraries(${name} PRIVATE xgnn_kernels Threads::Threads ${CMAKE_DL_LIBS})
  if(APPLE)
    set_target_properties(${name} PROPERTIES INSTALL_RPATH "@loader_path/../kernels")
  else()
    set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN/../kernels")
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION xgnn/${folder})
endfunction()

xgnn_add_module(_library kernels xgnn/kernels/library.cpp)
xgnn_add_module(_numpy kernels xgnn/kernels/numpy.cpp)
xgnn_add_module(_sampler data xgnn/data/native/module.cpp)
target_compile_options(_sampler PRIVATE -O2)
xgnn_add_module(_bridge torch_bridge torch_bridge/bridge.cpp)
xgnn_add_module(_handlers xla_ffi xla_ffi/handlers.cpp)

# A handler loads only in the jaxlib whose headers built it, or in a newer one.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import jaxlib, jaxlib.version as v; print(jaxlib.__path__[0], v.__version__, sep=';', end='')"
  OUTPUT_VARIABLE jaxlib COMMAND_ERROR_IS_FATAL ANY)
list(GET jaxlib 0 jaxlib_folder)
list(GET jaxlib 1 jaxlib_version)
target_include_directories(_handlers SYSTEM PRIVATE "${jaxlib_folder}/include")
target_compile_definitions(_handlers PRIVATE XGNN_JAXLIB_VERSION="${jaxlib_version}")

if(XGNN_EMULATOR)
  add_subdirectory(tools/emulator/behind_bindings)
endif()
