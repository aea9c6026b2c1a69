# -DSANITIZE=address or -DSANITIZE=thread instruments all C++. The front is C and assembly, and stays
# as it is: a sanitizer's runtime calls our dlsym while it starts.
set(SANITIZE "" CACHE STRING "`address` for ASan with UBSan, or `thread` for TSan")

if(SANITIZE STREQUAL "address")
  # Checks as calls, not inline, compile faster.
  set(sanitizer -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
    --param=asan-instrumentation-with-call-threshold=0)
elseif(SANITIZE STREQUAL "thread")
  # GCC warns that TSan ignores fences. Ours order only atomics, which cannot race.
  set(sanitizer -fsanitize=thread -Wno-tsan)
elseif(SANITIZE)
  message(FATAL_ERROR "SANITIZE must be address or thread, not ${SANITIZE}")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizer}>")
add_link_options("$<$<LINK_LANGUAGE:CXX>:${sanitizer}>")
