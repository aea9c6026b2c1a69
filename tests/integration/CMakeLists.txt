# What the pytest tests in this folder load and run. None of it is installed.
# Tests choose libraries by LD_LIBRARY_PATH, which the DT_RPATH of conda's compilers would outrank.
add_link_options(LINKER:--enable-new-dtags)
add_subdirectory(standin)
add_subdirectory(programs)
