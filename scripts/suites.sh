# The suites of scripts/test. Each function takes pytest's arguments.
# shellcheck shell=bash
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

suite_default() {
  build_project -DBUILD_TESTING=ON
  (($#)) || ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error
  run_pytest "$build" "$@"
}

# Makes what the tests of a release need, and tells them where it is.
prepare_packages() {
  export RELEASE=$build/release/tree CUPTI_EXPORTER_PACKAGES=$build/release/packages
  rm -rf "$CUPTI_EXPORTER_PACKAGES"
  "$repository/scripts/package" "$CUPTI_EXPORTER_PACKAGES"
  build_targets "$build/release" native_job stepped_clock linked_lookup
}

suite_release() {
  prepare_packages
  run_pytest "$build/release" tests/portable/test_{release,tls}.py \
    tests/integration/test_{children,clock_steps,basic_auth,web_config,prometheus_client}.py \
    tests/packages/test_*.py "$@"
}

# $BARE_ROOT may name a tar file of a bare Debian, to save making it.
suite_bare_root() {
  if ((EUID != 0)) || ! type debootstrap buildah >/dev/null; then
    say "run this as root, after: apt-get install debootstrap buildah"
    exit 2
  fi
  export BARE_ROOT=${BARE_ROOT:-$deps/bare-root.tar}
  if [[ ! -e $BARE_ROOT ]]; then
    say "making $BARE_ROOT"
    scratch=$(mktemp -d)
    trap 'rm -rf --one-file-system "$scratch"' EXIT
    unshare --mount debootstrap --variant=minbase bookworm "$scratch/root" >/dev/null
    tar -C "$scratch/root" --exclude '*.deb' -cf "$scratch/root.tar" .
    mv "$scratch/root.tar" "$BARE_ROOT"
  fi
  prepare_packages
  run_pytest "$build/release" tests/packages/bare_root --numprocesses 2 --dist loadfile "$@"
}

# One cluster serves all tests, in turn.
suite_slurm() {
  if ((EUID != 0)) || ! type debootstrap >/dev/null; then
    say "run this as root, after: apt-get install debootstrap"
    exit 2
  fi
  export SLURM_ROOT=$deps/slurm-root
  if [[ ! -e $SLURM_ROOT ]]; then
    say "making $SLURM_ROOT"
    rm -rf --one-file-system "$SLURM_ROOT.partial"
    unshare --mount debootstrap --variant=minbase \
      --include=slurmctld,slurmd,slurm-client,munge,iproute2,curl,python3 \
      bookworm "$SLURM_ROOT.partial" >/dev/null
    mv "$SLURM_ROOT"{.partial,}
  fi
  build_project -DBUILD_TESTING=ON
  run_pytest "$build" --numprocesses 0 tests/slurm "$@"
}

suite_aarch64() {
  local variant=$build/aarch64
  configure_variant "$variant" --toolchain "$repository/cmake/aarch64.cmake" \
    -DBUILD_EXPORTER=OFF -DBUILD_TESTING=OFF -DBUILD_STANDINS=ON -DCMAKE_CXX_FLAGS_RELEASE=-O1
  build_targets "$variant" native_job dlsym_probe
  AARCH64_BUILD=$variant run_pytest "$build" tests/portable/test_aarch64.py "$@"
}

# In one process, which then reads each version once.
suite_cupti_layouts() { run_pytest "$build" --numprocesses 0 tests/portable/test_cupti_layouts.py "$@"; }

# In one process, since each would start a server.
suite_kubernetes() { run_pytest "$build" --numprocesses 0 tests/kubernetes "$@"; }

# In turn, so that they share one Prometheus.
suite_dashboards() {
  build_targets "$build" write_history
  run_pytest "$build" --numprocesses 0 tests/dashboards "$@"
}

suite_pythons() { run_pytest "$build" tests/portable/test_pythons.py "$@"; }

suite_perfetto() { run_pytest "$build" tests/perfetto "$@"; }

# In turn, so that they share one browser.
suite_report() { run_pytest "$build" --numprocesses 0 tests/report "$@"; }

suite_address() { run_sanitized address "$@"; }
suite_address_shim() { run_sanitized address-shim "$@"; }
suite_thread() { run_sanitized thread "$@"; }
suite_thread_shim() { run_sanitized thread-shim "$@"; }

forget_reports() {
  rm -rf "$SANITIZER_REPORTS"
  mkdir "$SANITIZER_REPORTS"
}

show_reports() {
  grep --recursive '' "$SANITIZER_REPORTS"
}

# Takes the name of a sanitizer's suite.
build_sanitized() {
  local variant=$build/$1
  configure_variant "$variant" -DSANITIZE="${1%-shim}" -DBUILD_TESTING=ON \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-g1
  cp "$repository/tests/portable/races.supp" "$variant/"
  if [[ $1 == *-shim ]]; then
    # It has the runtime, to hand on to jobs, but TSan cannot see the atomics in its code.
    echo 'race:/bin/cupti-exporter$' >>"$variant/races.supp"
    install -D -t "$variant/bin" "$build/bin/cupti-exporter"
  else
    build_targets "$variant" cupti-exporter
  fi
  build_targets "$variant" tests/{integration,portable}/all
}

# Takes the same, and runs the tests named here or in the other arguments. A report from any process
# fails the run.
run_sanitized() {
  local name=$1
  shift
  export SANITIZER=${name%-shim}
  [[ $name != *-shim ]] || export SHIM_ONLY=1
  local chosen=(
    tests/integration/test_{native_job,no_harm,gpu_time,processes,endings,graph_twins}.py
    tests/integration/test_{device_faults,device_sharing}.py
    tests/integration/test_{nccl,progress,trace}.py
    tests/integration/test_{contexts,graphs,known_launches,off_switch,guests,nvtx,sampling}.py
    tests/integration/test_python_{frames,sites}.py
  )
  [[ -v SHIM_ONLY ]] ||
    chosen+=(tests/integration/test_{exporter_server,kept_runs,{slurm,pod}_allocations}.py)
  # The first fails because here every process has the runtime too. The others need precise times.
  local left_out=(loads_only_the_front planted_sleep many_waits split_between_lines folded_stacks
    native_threads_work mixed_sizes between_windows eager_warm_up lies_between_its_call
    '(sampled and (its_copies_and_kernel or first_interval or with_a_hung_kernel))'
    '(follows_the_file and not off-off)' starts_no_higher late_rank)
  # These await a child that was forked beside our threads. GCC 12's runtimes do not take their own
  # locks around a fork, so such a child can hang in its first malloc or free.
  left_out+=(exit_of_a_forked_worker forked_child_that_exits forked_child_may_call
    guest_in_a_forked_child fork_while_a_guest)
  chosen+=(-k "not (${left_out[0]}$(printf ' or %s' "${left_out[@]:1}"))")
  (($#)) || set -- "${chosen[@]}"
  # Long simulations on one thread, which would take most of the time.
  local too_long='ThoseBeyondTheCapAddUp|NeverFallNorExceedWhatTheGpuHad|KeepsPlacesFromAutotuning'
  local variant=$build/$name units=(tests/unit/*/) unit status=0
  # The races are between the threads of whole programs.
  [[ $name == address ]] || units=()
  build_sanitized "$name"

  # Reports go to files, because a test may kill a process, or never look at how it ended.
  export SANITIZER_REPORTS=$variant/reports
  export SANITIZER_RUNTIME="lib${SANITIZER:0:1}san.so"
  SANITIZER_RUNTIME="$(g++ -print-file-name="$SANITIZER_RUNTIME") libstdc++.so.6"
  # GCC's UBSan writes only to stderr, so it aborts, and ASan reports that.
  export UBSAN_OPTIONS=abort_on_error=1
  # GCC 12's LeakSanitizer guesses the size of a thread's dynamic storage, and crashes if it is wrong.
  export ASAN_OPTIONS=handle_abort=1:intercept_tls_get_addr=0:log_path=$SANITIZER_REPORTS/unit
  export TSAN_OPTIONS=suppressions=$variant/races.supp:log_path=$SANITIZER_REPORTS/unit

  # Planted faults show that a report would arrive.
  forget_reports
  run_pytest "$variant" -p tests.portable.sanitized --numprocesses 0 tests/portable/test_sanitizers.py
  show_reports >/dev/null
  forget_reports

  for unit in "${units[@]}"; do
    build_targets "$variant" "${unit}all"
    ctest --test-dir "$variant/$unit" --parallel 4 --output-on-failure --no-tests=error \
      --exclude-regex "$too_long" || status=$?
  done
  run_pytest "$variant" -p tests.portable.sanitized "$@" || status=$?
  if show_reports; then status=1; fi
  return "$status"
}
