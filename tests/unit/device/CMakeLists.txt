add_executable(device_tests
  counter_sums_test.cpp
  device_meter_test.cpp
  election_test.cpp
  fork_gate_test.cpp
  gpm_cycles_test.cpp
  permission_test.cpp
  supervised_source_test.cpp
  usage_feed_test.cpp)
target_link_libraries(device_tests PRIVATE device GTest::gtest_main)
gtest_discover_tests(device_tests PROPERTIES TIMEOUT 120)
