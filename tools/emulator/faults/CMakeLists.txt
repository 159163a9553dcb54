cmake_minimum_required(VERSION 3.22)
project(xgnn_faults LANGUAGES CXX)

include(../emulator.cmake)

add_library(faults MODULE)
target_compile_options(faults PRIVATE -Wall -Wextra)
xgnn_emulate(faults collectives.cu cost.cu host.cu memory.cu races.cu)
