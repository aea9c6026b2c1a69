# Defines cuda_headers: the driver and CUPTI declarations. Nothing links an NVIDIA library.
find_path(CUDA_HEADERS_DIR cupti_activity.h
  HINTS ${PROJECT_SOURCE_DIR}/.deps/cuda ENV CUDA_HOME /usr/local/cuda
  PATH_SUFFIXES include extras/CUPTI/include
  DOC "Folder with the CUPTI headers of CUDA 13")
find_path(CUDA_DRIVER_HEADERS_DIR cuda.h
  HINTS ${CUDA_HEADERS_DIR} ENV CUDA_HOME /usr/local/cuda
  PATH_SUFFIXES include
  DOC "Folder with cuda.h of CUDA 13")
if(NOT CUDA_HEADERS_DIR OR NOT CUDA_DRIVER_HEADERS_DIR)
  message(FATAL_ERROR "The CUDA 13 headers (cuda.h, cupti_activity.h) are missing: run scripts/setup")
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_HEADERS_DIR} ${CUDA_DRIVER_HEADERS_DIR})
