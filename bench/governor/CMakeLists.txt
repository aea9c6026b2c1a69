add_executable(governor_simulation main.cpp rank.cpp)
target_link_libraries(governor_simulation PRIVATE shim_logic)

if(BUILD_TESTING)
  add_test(NAME governor_keeps_coupled_ranks_within_target COMMAND governor_simulation)
endif()
