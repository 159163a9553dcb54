# Chooses the GPU architectures to build. docs/gpu.md explains the choice to users.

# The compute capabilities of this machine's cards, such as 86, that this nvcc can build for.
function(xgnn_find_cards result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE table RESULT_VARIABLE failed ERROR_QUIET TIMEOUT 30)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known
                  COMMAND_ERROR_IS_FATAL ANY)
  set(cards "")
  if(NOT failed)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" cards "${table}")
  endif()
  string(REPLACE "." "" cards "${cards}")
  list(REMOVE_DUPLICATES cards)
  foreach(card IN LISTS cards)
    if(NOT known MATCHES "sm_${card}([^0-9]|$)")
      message(WARNING "nvcc ${CMAKE_CUDA_COMPILER_VERSION} cannot build machine code for this "
                      "machine's sm_${card} card. `xgnn doctor` will say whether the kernels load.")
      list(REMOVE_ITEM cards ${card})
    endif()
  endforeach()
  set(${result} "${cards}" PARENT_SCOPE)
endfunction()

# Sets `result` to the targets that XGNN_CUDA_ARCHS asks for: machine code such as sm_90, and last
# the one PTX, such as compute_75. The kernels use nothing that is newer than the oldest card, so
# all machine code is assembled from that PTX, and a driver can compile it for any newer card.
function(xgnn_choose_architectures result)
  set(all 75 80 86 89 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13.0)
    list(PREPEND all 50 60 70)  # machine code also runs on later minor versions
  endif()
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND all 100 120)
  endif()
  list(GET all 0 oldest)

  if(XGNN_CUDA_ARCHS MATCHES "^(all)?$")
    set(chosen ${all})
  elseif(XGNN_CUDA_ARCHS STREQUAL "native")
    xgnn_find_cards(chosen)
    # With no card, the build is for some other machine. Any driver of nvcc's major version runs its
    # machine code, but PTX needs a driver as new as nvcc. Only for x.0 are those the same drivers.
    if(NOT chosen AND NOT CMAKE_CUDA_COMPILER_VERSION MATCHES "^[0-9]+\\.0(\\.|$)")
      set(chosen ${all})
    endif()
    list(SORT chosen COMPARE NATURAL)
  elseif(XGNN_CUDA_ARCHS MATCHES "^([0-9][0-9]+[,; ]*)+$")
    string(REGEX MATCHALL "[0-9]+" chosen "${XGNN_CUDA_ARCHS}")
    list(REMOVE_DUPLICATES chosen)
    list(SORT chosen COMPARE NATURAL)
    list(GET chosen 0 oldest)
  else()
    message(FATAL_ERROR "XGNN_CUDA_ARCHS is '${XGNN_CUDA_ARCHS}'; expected native, all, or a list "
                        "such as 80,90.")
  endif()
  list(TRANSFORM chosen PREPEND sm_)
  set(${result} ${chosen} compute_${oldest} PARENT_SCOPE)
endfunction()
