add_executable(snapshot_tests
  device_rows_test.cpp files_test.cpp first_release_test.cpp leftovers_test.cpp text_test.cpp)
target_compile_definitions(snapshot_tests PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(snapshot_tests PRIVATE snapshot_reader GTest::gmock GTest::gtest_main)
gtest_discover_tests(snapshot_tests)
