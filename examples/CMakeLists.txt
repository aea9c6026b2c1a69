add_executable(cupti-exporter-demo demo.cpp)
target_link_libraries(cupti-exporter-demo PRIVATE cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(cupti-exporter-demo PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS cupti-exporter-demo DESTINATION bin)
