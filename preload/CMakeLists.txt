set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(processor STREQUAL "aarch64")
  add_compile_options(-mbranch-protection=bti)
elseif(NOT processor STREQUAL "x86_64")
  message(FATAL_ERROR "The shim's stubs are written for x86-64 and aarch64, not ${processor}")
endif()
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SHIM_DIRECTORY})
# Conda's compilers write a DT_RPATH, which would outrank the job's LD_LIBRARY_PATH in all that we load.
add_link_options(LINKER:--enable-new-dtags)

# CUPTI's list of driver callbacks names every symbol that any driver has exported.
file(STRINGS ${CUDA_HEADERS_DIR}/cupti_driver_cbid.h symbols REGEX "_CBID_cu[A-Z]")
list(TRANSFORM symbols REPLACE ".*_CBID_(cu[A-Za-z0-9_]+).*" "EXPORT \\1")
list(FILTER symbols EXCLUDE REGEX "cuD3D|cuWGL")
# Those that have a hook, and that CUDA 13.0's list lacks.
foreach(symbol cuMemcpyWithAttributesAsync cuMemcpy3DWithAttributesAsync cuStreamBeginCaptureToCig
               cuStreamEndCaptureToCig)
  list(APPEND symbols "EXPORT ${symbol}" "EXPORT ${symbol}_ptsz")
endforeach()
list(REMOVE_DUPLICATES symbols)
list(JOIN symbols "\n" exports)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/preload/driver_symbols.inc CONTENT "${exports}\n")

add_library(preload MODULE
  front/asan_options.c front/call_sites.c front/exports_${processor}.S front/front.c
  front/join_preloads.c front/next_dlsym.c front/note_reach.c)
target_include_directories(preload PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(preload PRIVATE _GNU_SOURCE)
# What some compilers add by default needs symbols that musl lacks, or glibc's loader by name.
target_compile_options(preload PRIVATE -U_FORTIFY_SOURCE -fno-stack-protector)
target_link_libraries(preload PRIVATE ${CMAKE_DL_LIBS})
if(processor STREQUAL "aarch64")
  # The helpers in libgcc may lack branch protection.
  target_compile_options(preload PRIVATE -mno-outline-atomics)
endif()
# It needs nothing of the start files, and those of some toolchains lack branch protection.
target_link_options(preload PRIVATE -nostartfiles LINKER:-z,defs,-z,now)

# All that can be tested without a driver: plain code on plain structs.
add_library(shim_logic STATIC
  coexist/guest_kinds.cpp
  gpu_time/busy_states.cpp
  gpu_time/busy_time.cpp
  gpu_time/estimator.cpp
  gpu_time/events/governor.cpp
  gpu_time/events/graph_shares.cpp
  gpu_time/events/launch_mix.cpp
  gpu_time/events/hardware_queues.cpp
  gpu_time/events/launch_timing.cpp
  gpu_time/events/node_times.cpp
  gpu_time/events/uncertain_samples.cpp
  identity/identity.cpp
  identity/launchers.cpp
  identity/lineage.cpp
  identity/live_environment.cpp
  identity/tenant.cpp
  identity/titles.cpp
  nccl/channel.cpp
  nccl/ledger.cpp
  nccl/member.cpp
  nccl/members.cpp
  nccl/samples.cpp
  nccl/traffic.cpp
  progress/awake_clock.cpp
  progress/blocked_calls.cpp
  progress/cadence.cpp
  progress/gpu_gaps.cpp
  progress/group_sites.cpp
  progress/idle_claims.cpp
  progress/idle_ledger.cpp
  progress/idle_sites.cpp
  progress/launch_durations.cpp
  progress/launch_log.cpp
  progress/launch_times.cpp
  progress/pattern_search.cpp
  progress/site_ledger.cpp
  progress/step_finder.cpp
  progress/symbols.cpp
  progress/time_ledger.cpp
  progress/update_counter.cpp
  progress/wall_split.cpp
  progress/window_history.cpp
  progress/work_sites.cpp
  python/activity.cpp
  python/line_table.cpp
  python/own_readings.cpp
  python/site_choice.cpp
  report/call_time_estimate.cpp
  report/label_cap.cpp
  report/leading_kernels.cpp
  report/site_rows.cpp
  runtime/mode_control.cpp
  state/api_errors.cpp
  state/contexts.cpp
  state/counters.cpp
  state/graph_execs.cpp
  state/host_exchanges.cpp
  state/kernel_name.cpp
  state/launch_notes.cpp
  state/memory_ledger.cpp
  state/range_names.cpp
  state/range_tally.cpp
  state/shapes.cpp
  state/step_tally.cpp
  state/timeline_recorder.cpp)
target_link_libraries(shim_logic PUBLIC snapshot cuda_headers Threads::Threads)

add_library(core MODULE
  calls/cupti.cpp
  calls/driver.cpp
  calls/entry_points.cpp
  calls/stubs_${processor}.S
  coexist/attached_copy.cpp
  coexist/cupti_owner.cpp
  coexist/other_tools.cpp
  gpu_time/cupti/record_inbox.cpp
  gpu_time/cupti/traced_times.cpp
  gpu_time/events/graph_twins.cpp
  gpu_time/events/launch_sample.cpp
  gpu_time/events/launch_timer.cpp
  gpu_time/events/poller.cpp
  gpu_time/events/probes.cpp
  gpu_time/events/sampled_times.cpp
  gpu_time/events/timed_clone.cpp
  gpu_time/events/timed_launches.cpp
  hardware/job_counters.cpp
  hardware/job_devices.cpp
  hooks/cuda/context_hooks.cpp
  hooks/cuda/copy_hooks.cpp
  hooks/cuda/describe_work.cpp
  hooks/cuda/failures.cpp
  hooks/cuda/graph_hooks.cpp
  hooks/cuda/graph_nodes.cpp
  hooks/cuda/hook_table.cpp
  hooks/cuda/launch_details.cpp
  hooks/cuda/launch_hooks.cpp
  hooks/cuda/memory_hooks.cpp
  hooks/cuda/memory_pools.cpp
  hooks/cuda/memset_hooks.cpp
  hooks/cuda/opaque_hooks.cpp
  hooks/cuda/sites.cpp
  hooks/cuda/streams.cpp
  hooks/cuda/twinning.cpp
  hooks/cupti/guest_hooks.cpp
  hooks/nccl/communicator_hooks.cpp
  hooks/nccl/launch.cpp
  hooks/nccl/operation_hooks.cpp
  hooks/nccl/route.cpp
  hooks/nvtx/injection.cpp
  nccl/marks.cpp
  progress/call_log.cpp
  progress/progress_watch.cpp
  python/frame_reader.cpp
  python/interpreter.cpp
  python/launching_thread.cpp
  python/memory.cpp
  python/other_threads.cpp
  python/own_site.cpp
  python/remembered_sites.cpp
  python/stack_answers.cpp
  python/stack_watch.cpp
  report/api_rows.cpp
  report/cost_rows.cpp
  report/gpu_rows.cpp
  report/range_rows.cpp
  report/snapshot_builder.cpp
  report/source_rows.cpp
  runtime/gpu_time_thread.cpp
  runtime/lifecycle.cpp
  runtime/mode_owner.cpp
  runtime/publisher.cpp
  runtime/source_switch.cpp
  state/faults.cpp
  state/job_ranges.cpp
  state/off_switch.cpp
  state/process.cpp
  trace/timeline_file.cpp
  trace/trace_requests.cpp)
target_link_libraries(core PRIVATE shim_logic device)
# The core brings its own C++ runtime and shows none of it, so the job's may be any other. A
# sanitizer has to intercept that runtime, and can do so only with the shared one.
if(NOT SANITIZE)
  target_link_options(core PRIVATE -static-libstdc++ -static-libgcc)
endif()
target_link_options(core PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/core.map,--gc-sections,-z,defs,-z,now,-z,nodelete)

# See hooks/cupti/guest_hooks.cpp.
target_link_options(core PRIVATE LINKER:--wrap=dlsym)

set_target_properties(preload core PROPERTIES PREFIX "")
add_dependencies(preload core)
install(TARGETS preload core DESTINATION ${SHIM_DIRECTORY})
