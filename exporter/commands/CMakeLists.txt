target_sources(cupti-exporter PRIVATE
  check_config.cpp
  doctor.cpp
  env.cpp
  pause.cpp
  publishers.cpp
  record.cpp
  run.cpp
  serve.cpp
  summary.cpp
  ../doctor/apart.cpp
  ../doctor/findings.cpp
  ../doctor/libraries.cpp
  ../doctor/machine.cpp
  ../doctor/measurement.cpp)
