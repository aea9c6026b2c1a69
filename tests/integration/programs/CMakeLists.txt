add_executable(steady_launch steady_launch.cpp)
set_target_properties(steady_launch PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(steady_launch PRIVATE cuda_headers standin_driver Threads::Threads)

add_executable(hook_instructions hook_instructions.cpp)
target_link_libraries(hook_instructions PRIVATE cuda_headers standin_driver)

add_executable(dlsym_probe dlsym_probe.cpp)
target_link_options(dlsym_probe PRIVATE LINKER:--no-as-needed)
foreach(layer first second)
  add_library(${layer}_layer SHARED layer.cpp)
  target_compile_definitions(${layer}_layer PRIVATE LAYER_NAME="${layer}")
  target_link_libraries(dlsym_probe PRIVATE ${layer}_layer)
endforeach()

add_executable(weak_reference weak_reference.cpp)
target_link_options(weak_reference PRIVATE LINKER:-z,dynamic-undefined-weak)

function(add_job_library target source)
  add_library(${target} MODULE ${source})
  target_link_libraries(${target} PRIVATE cuda_headers ${CMAKE_DL_LIBS} ${ARGN})
endfunction()

add_job_library(linked_nccl linked_nccl.cpp standin_nccl)
add_job_library(xla_cuda_plugin xla_plugin.cpp standin_driver)
set_target_properties(xla_cuda_plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ../standin)
add_job_library(linked_guest guest.cpp standin_cupti)
add_job_library(other_copy_guest guest.cpp standin_other_cupti)
add_job_library(dlsym_guest guest.cpp)
target_compile_definitions(dlsym_guest PRIVATE GUEST_USES_DLSYM)

foreach(layer symbol_layer dlsym_layer)
  add_job_library(${layer} sharing_layer.cpp)
  target_link_options(${layer} PRIVATE LINKER:-Bsymbolic)
endforeach()
target_compile_definitions(dlsym_layer PRIVATE LAYER_INTERPOSES_DLSYM)

add_executable(refusing refusing.cpp)
add_library(stepped_clock MODULE stepped_clock.cpp)

add_executable(debugger debugger.cpp)
set_target_properties(debugger PROPERTIES OUTPUT_NAME cuda-gdb)

add_job_library(native_thread native_thread.cpp standin_driver Threads::Threads)
foreach(program embedder misleading_embedder)
  add_executable(${program} embedder.cpp)
  target_link_libraries(${program} PRIVATE cuda_headers standin_driver ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(misleading_embedder PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(misleading_embedder PRIVATE CLAIMS_A_VERSION)

add_library(c10 SHARED c10.cpp)
add_job_library(c10_cuda c10.cpp c10)
target_compile_definitions(c10_cuda PRIVATE ALLOCATOR)
