target_sources(cupti-exporter PRIVATE
  check_config.cpp
  env.cpp
  record.cpp
  run.cpp
  serve.cpp
  summary.cpp)
