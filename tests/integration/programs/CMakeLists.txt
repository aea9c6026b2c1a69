add_executable(steady_launch steady_launch.cpp)
set_target_properties(steady_launch PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(steady_launch PRIVATE cuda_headers standin_driver Threads::Threads)

add_executable(dlsym_probe dlsym_probe.cpp)
target_link_options(dlsym_probe PRIVATE LINKER:--no-as-needed)
foreach(layer first second)
  add_library(${layer}_layer SHARED layer.cpp)
  target_compile_definitions(${layer}_layer PRIVATE LAYER_NAME="${layer}")
  target_link_libraries(dlsym_probe PRIVATE ${layer}_layer)
endforeach()

add_executable(weak_reference weak_reference.cpp)
target_link_options(weak_reference PRIVATE LINKER:-z,dynamic-undefined-weak)
