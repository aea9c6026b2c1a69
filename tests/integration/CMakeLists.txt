# What the pytest tests in this folder load and run. None of it is installed.
add_subdirectory(standin)
add_subdirectory(programs)
