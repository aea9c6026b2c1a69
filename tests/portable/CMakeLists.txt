# A job in C++, for builds that this machine's Python cannot load.
add_library(wide_driver SHARED wide_driver.cpp)
# The shim hooks only what it finds in a library with the driver's name.
set_target_properties(wide_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.wide)

add_executable(native_job native_job.cpp)
target_link_libraries(native_job PRIVATE
  cuda_headers standin_driver wide_driver Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(native_job preload standin_cupti standin_nvml)

if(SANITIZE)
  add_library(planted_faults MODULE planted_faults.cpp)
endif()
