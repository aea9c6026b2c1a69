# Defines cuda_headers: the driver and CUPTI declarations. Nothing links an NVIDIA library.
# scripts/setup runs this file with `cmake -P`, to learn whether it has to fetch them.
cmake_policy(VERSION 3.22)
set(CUDA_HEADERS_ROOT "" CACHE PATH "A CUDA 13 toolkit to take the headers from")

# All from one root, and not with find_path, whose cache would keep an older toolkit's headers.
function(find_cuda_headers result)
  foreach(root IN LISTS ARGN)
    if(NOT EXISTS ${root}/include/cuda.h OR NOT EXISTS ${root}/include/crt/host_defines.h)
      continue()
    endif()
    file(STRINGS ${root}/include/cuda.h recent REGEX "^#define CUDA_VERSION 13[0-9][0-9][0-9]")
    foreach(cupti ${root}/include ${root}/extras/CUPTI/include)
      if(recent AND EXISTS ${cupti}/cupti_activity.h)
        set(${result} ${cupti} ${root}/include PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
  message(FATAL_ERROR "No CUDA 13 headers (cuda.h, cupti_activity.h) are under ${ARGN}: "
                      "run scripts/setup, or set CUDA_HEADERS_ROOT")
endfunction()

if(CUDA_HEADERS_ROOT)
  find_cuda_headers(cuda_header_folders ${CUDA_HEADERS_ROOT})
else()
  cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH repository)
  find_cuda_headers(cuda_header_folders ${repository}/.deps/cuda $ENV{CUDA_HOME} /usr/local/cuda)
endif()

list(GET cuda_header_folders 0 CUDA_HEADERS_DIR)  # The one with the CUPTI headers.

if(NOT CMAKE_SCRIPT_MODE_FILE)
  add_library(cuda_headers INTERFACE)
  target_include_directories(cuda_headers SYSTEM INTERFACE ${cuda_header_folders})
endif()
