"""What a job does to its own process, and what an operator does to the product under it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pytest import approx

from tests.support import PREFIX, SHIM, wait_for
from tests.support.waiting import open_once_read

from .device_scrapes import await_counting
from .machine import PROGRAMS, STANDINS, job_command, kernel_blocks
from .remote_job import RemoteJob, launch_call
from .sampled import BLOCKS, TOLERANCE, launch_until_timed

LAUNCHES = "cuda_kernel_launches_total"
WORKLOAD_LAUNCHES = "cuda_workload_kernel_launches_total"

each_mode = pytest.mark.parametrize("mode", ["sampled", "exact"])


def status_field(path, name):
    return re.search(rf"^{name}:\s*(\S+)", Path(path).read_text(), re.MULTILINE)[1]


def resident_kib(pid):
    return int(status_field(f"/proc/{pid}/status", "RssAnon"))


@each_mode
def test_every_thread_that_we_start_blocks_every_signal(exporter, job_in_mode, mode):
    job = job_in_mode(mode, hardware_source="cupti")
    job.launch("step")
    await_counting(exporter, "cupti")
    threads = {}
    for path in Path(f"/proc/{job.pid}/task").glob("*/status"):
        with contextlib.suppress(OSError):  # One thread only identifies the GPU, and ends.
            threads[int(path.parent.name)] = [status_field(path, f) for f in ("Name", "SigBlk")]
    assert int(threads.pop(job.pid)[1], 16) == 0
    assert {name for name, _ in threads.values()} >= {"standin-cupti", "standin-nvml"}
    catchable = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    for name, mask in threads.values():
        assert [number for number in catchable if not int(mask, 16) >> (number - 1) & 1] == [], name


def test_no_signal_gets_a_handler_or_is_ignored(exporter, job_in_mode):
    jobs = [job_in_mode(mode, hardware_source="cupti") for mode in ("off", "exact")]
    await_counting(exporter, "cupti")
    of_libc = 0b11 << 31  # It catches these two once there are threads.
    for field in "SigCgt", "SigIgn":
        bare, ours = (int(status_field(f"/proc/{job.pid}/status", field), 16) for job in jobs)
        assert ours | of_libc == bare | of_libc


@each_mode
def test_exec_ends_one_process_and_begins_another(exporter, job_in_mode, mode):
    job = job_in_mode(mode, hardware_source="cupti")
    job.launch("before", times=2)
    job.seen_by(exporter)
    # The new program reports that it is there, since the old one reads ahead.
    command = ["/bin/sh", "-c", 'echo replaced; exec "$@"', "sh", *map(str, job_command())]
    job.begin("execute", command)
    job.process.wait_for_stdout("^replaced$")
    job.use_gpu()
    job.launch("after", times=3)
    scrape = exporter.wait_for_totals({LAUNCHES: 5, "cuda_process_up": 1}, pid=job.pid)
    assert sorted(scrape.by(LAUNCHES, "process_id").values()) == [2, 3]
    assert scrape.by("cuda_process_exit_info", "outcome") == {"replaced": 1}
    await_counting(exporter, "cupti")


def test_a_launcher_that_uses_cuda_spawns_ranks_of_their_own(exporter, job_in_mode, tmp_path):
    launcher = job_in_mode("exact")
    launcher.launch("warm_up")
    script = tmp_path / "rank.py"
    script.write_text("import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)")
    for rank in 0, 1:
        command = f"RANK={rank} {job_command()[0]} -S {script}"
        assert launcher.ask("call_in", None, "system", command.encode()) == 0
    scrape = exporter.wait_for_totals({"cuda_api_calls_total": 3}, function="cuInit")
    assert scrape.by("cuda_process_info", "rank") == {"": 1, "0": 1, "1": 1}
    assert launcher.seen_by(exporter).total("cuda_process_up", pid=launcher.pid) == 1


@each_mode
def test_workers_forked_while_the_job_launches_all_exit(exporter, job_in_mode, mode):
    job = job_in_mode(mode, interval="10ms", hardware_source="cupti")
    busy = job.on("busy")
    busy.use_gpu()
    launched = busy.begin("repeat", 20000, [launch_call(job.kernel("step"))])
    assert job.ask("in_children", 30, ("call", "cuDriverGetVersion", ...)) == [0] * 30
    assert launched() == 0
    scrape = job.finish(exporter)
    assert scrape.by(LAUNCHES, "pid") == {str(job.pid): 20000}
    assert scrape.total("cuda_api_calls_total", function="cuDriverGetVersion") is None


@each_mode
def test_a_daemon_that_closed_every_descriptor_keeps_its_times(exporter, start_job, mode):
    job = start_job(mode=mode)
    job.cuDriverGetVersion(...)
    job.pid = job.ask("continue_in_child")
    job.ask("close_descriptors")
    job.use_gpu()
    blocks = launch_until_timed(exporter, job, "step")
    assert kernel_blocks(job.finish(exporter)) == approx({"step": blocks}, rel=TOLERANCE)


@each_mode
def test_times_and_counts_go_on_across_device_resets(exporter, job_in_mode, mode):
    job = job_in_mode(mode)
    blocks = launch_until_timed(exporter, job, "step")
    for _ in range(20):
        job.launch("step", times=2, blocks=BLOCKS)
        job.cuMemAlloc_v2(..., 4096)
        job.cuCtxSynchronize()
        job.cuDevicePrimaryCtxReset_v2(0)
        job.use_gpu()
    assert job.seen_by(exporter).total("cuda_memory_allocated_bytes") == 0
    scrape = job.finish(exporter)
    assert scrape.total(LAUNCHES) == 40 + blocks / BLOCKS
    assert kernel_blocks(scrape) == approx({"step": blocks + 40 * BLOCKS}, rel=TOLERANCE)


def test_thousands_of_short_threads_lose_no_count_and_take_no_memory(exporter, job_in_mode):
    job = job_in_mode("sampled")
    calls = [("cuCtxSetCurrent", job.cuCtxGetCurrent(...)), launch_call(job.kernel("step"))]
    job.ask("in_threads", 500, ("statuses", calls))
    job.seen_by(exporter)
    before = resident_kib(job.pid)
    job.ask("in_threads", 3000, ("statuses", calls))
    assert job.seen_by(exporter).total(LAUNCHES) == 3500
    # A block of counters for each would be 12 KiB or more.
    assert resident_kib(job.pid) - before < 3000 * 2


def test_a_thousand_short_processes_add_up_and_leave_no_series(serve, start_job):
    exporter = serve(linger="100ms")
    server = start_job(mode="sampled", hardware_source="none")
    server.cuDriverGetVersion(...)
    for _ in range(20):
        assert server.ask("in_children", 50, ("launch_once",)) == [0] * 50
    exporter.wait_for_totals({WORKLOAD_LAUNCHES: 1000, "cuda_process_up": None})
    assert server.thread_count() == 1


def install(folder):
    """Over what is there, as an upgrade does."""
    for library in (folder / "lib/cupti-exporter").glob("*.so"):
        os.utime(library, (0, 0))  # Or CMake would find it up to date.
    script = PREFIX / "preload/cmake_install.cmake"
    subprocess.run(["cmake", f"-DCMAKE_INSTALL_PREFIX={folder}", "-P", script], check=True)


@pytest.mark.parametrize("change", ["upgrade", "removal"])
@pytest.mark.parametrize("cuda_started", [False, True], ids=["before_cuda", "after_cuda"])
def test_the_product_may_change_under_a_job(exporter, preloaded, tmp_path, change, cuda_started):
    prefix = tmp_path / "installed"
    install(prefix)
    env = {"LD_PRELOAD": prefix / SHIM.relative_to(PREFIX)}
    job = RemoteJob(preloaded(job_command(), env=env, mode="sampled"))
    if cuda_started:
        job.use_gpu()
    install(prefix) if change == "upgrade" else shutil.rmtree(prefix)
    assert any(library.endswith("preload.so (deleted)") for library in job.libraries())

    job.use_gpu()
    job.launch("step", times=3)
    assert job.ask("call_in", None, "system", b"true 2>/dev/null") == 0
    if cuda_started or change == "upgrade":
        assert job.finish(exporter).total(LAUNCHES) == 3
    else:
        assert job.process.finish() == 0
        assert job.process.stderr.count("this process is not monitored") == 1


def test_the_path_of_a_missing_core_is_shown_as_one_line_of_text(preloaded, tmp_path):
    folder = tmp_path / "a\nb\x1b[2J"
    folder.mkdir()
    job = RemoteJob(preloaded(job_command(), env={"LD_PRELOAD": shutil.copy(SHIM, folder)}))
    job.use_gpu()
    assert job.process.finish() == 0
    (line,) = job.process.stderr.splitlines()
    assert f"not monitored: {tmp_path}/a?b?[2J/core.so" in line


def test_a_worker_that_is_forked_while_we_load_a_library_lives(preloaded, tmp_path):
    # The loader stops halfway through this NVML, at a library that it needs.
    (tmp_path / "libnvidia-ml.so.1").symlink_to(PROGRAMS / "liblinked_nccl.so")
    os.mkfifo(needed := tmp_path / "libnccl.so.2")
    job = preloaded([sys.executable, "-S", Path(__file__).parent / "programs/forks_early.py"],
                    env={"LD_LIBRARY_PATH": f"{tmp_path}:{STANDINS}"})
    with open_once_read(needed):
        job.send_line()
        job.wait_for_stdout("forks")
        time.sleep(0.1)
        needed.unlink()
    assert job.wait() == 0, job.stderr


def test_a_worker_that_is_forked_while_we_are_in_nvml_can_use_it(exporter, job_in_mode, gpus):
    gpus[0].set(stall=1)
    job = job_in_mode("sampled")
    wait_for(lambda: gpus[0].saw("stalled"), "a call to stall")
    statuses = job.begin("in_children", 1, ("call_in", "libnvidia-ml.so.1", "nvmlInit_v2"))
    time.sleep(0.1)
    gpus[0].set(stall=0)
    assert statuses() == [0]


def test_a_stalled_nvml_holds_up_one_fork_and_that_is_counted(exporter, job_in_mode, gpus):
    gpus[0].set(stall=1)
    job = job_in_mode("sampled")
    wait_for(lambda: gpus[0].saw("stalled"), "a call to stall")
    # These would outlast the deadline if each waited.
    assert job.ask("in_children", 40) == [0] * 40
    assert job.finish(exporter).total("cupti_exporter_job_delay_seconds_total", reason="fork") >= 2
