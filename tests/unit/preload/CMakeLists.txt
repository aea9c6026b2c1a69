add_executable(preload_tests
  activity_test.cpp
  call_time_test.cpp
  clock_offset_test.cpp
  collectives_test.cpp
  governor_test.cpp
  gpu_time_test.cpp
  graph_shares_test.cpp
  identity_test.cpp
  labels_test.cpp
  launch_log_test.cpp
  launch_mix_test.cpp
  launch_timing_test.cpp
  launchers_test.cpp
  leading_kernels_test.cpp
  ledger_test.cpp
  made_up_steps_test.cpp
  modes_test.cpp
  nccl_test.cpp
  node_times_test.cpp
  progress_test.cpp
  ranges_test.cpp
  recorded_steps_test.cpp
  sites_test.cpp
  state_test.cpp
  steps_test.cpp
  time_split_test.cpp
  uncertain_samples_test.cpp
  window_history_test.cpp)
target_compile_definitions(preload_tests PRIVATE
  RECORDED_LAUNCHES="${CMAKE_CURRENT_SOURCE_DIR}/recorded_launches.txt")
target_link_libraries(preload_tests PRIVATE shim_logic GTest::gmock GTest::gtest_main)
gtest_discover_tests(preload_tests PROPERTIES TIMEOUT 120)
