add_executable(exporter_tests
  compare_test.cpp
  configuration_test.cpp
  crowding_test.cpp
  device_metrics_test.cpp
  device_writers_test.cpp
  efficiency_test.cpp
  exposition_test.cpp
  extra_labels_test.cpp
  findings_test.cpp
  fleet_test.cpp
  kept_runs_test.cpp
  metrics_test.cpp
  occupancy_test.cpp
  pageable_copies_test.cpp
  pages_test.cpp
  process_lists_test.cpp
  rank_series_test.cpp
  ranks_test.cpp
  run_verdicts_test.cpp
  run_test.cpp
  series_cap_test.cpp
  shared_folder_test.cpp
  shares_test.cpp
  states_test.cpp
  summary_test.cpp
  sums_test.cpp
  top_test.cpp
  trace_test.cpp
  traffic_test.cpp
  unlisted_test.cpp
  workloads_test.cpp)
target_compile_definitions(exporter_tests PRIVATE
  EXAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/config/cupti-exporter.yaml"
  EXPORTER_PATH="$<TARGET_FILE:cupti-exporter>")
add_dependencies(exporter_tests cupti-exporter)
target_link_libraries(exporter_tests PRIVATE exporter shim_logic GTest::gmock GTest::gtest_main)
gtest_discover_tests(exporter_tests PROPERTIES TIMEOUT 120)
