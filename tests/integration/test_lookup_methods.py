"""However a job reaches the driver, the shim stands in between and changes nothing."""

import re
import subprocess

import pytest

from tests.support import SHIM, Process

from .driver_types import PAGEABLE, launch_config
from .machine import ENVIRONMENT, PROGRAMS, LOOKUP_METHODS
from .remote_job import nonzero


@pytest.mark.parametrize("per_thread", [False, True], ids=["legacy", "per_thread"])
@pytest.mark.parametrize("lookup", LOOKUP_METHODS)
def test_every_lookup_method_is_counted_once(exporter, start_job, lookup, per_thread):
    job = start_job(lookup, per_thread)
    job.use_gpu()
    kernel = job.kernel("scale")
    memory = job.cuMemAlloc_v2(..., 4096)
    job.launch(kernel, times=5)
    job.cuLaunchKernelEx(launch_config(1, 0), kernel, 0, 0)
    job.cuLaunchCooperativeKernel(kernel, 1, 1, 1, 32, 1, 1, 0, 0, 0)
    job.cuLaunchHostFunc(0, 1, 0)
    job.cuMemcpyHtoD_v2(memory, PAGEABLE, 1000)
    job.cuMemcpyAsync(PAGEABLE, memory, 24, 0)
    job.repeat(3, ("cuCtxGetDevice", ...))
    job.cuStreamSynchronize(0)

    scrape = job.seen_by(exporter)
    assert nonzero(scrape.by("cuda_kernel_launches_total", "kernel")) == {"scale": 7}
    assert nonzero(scrape.by("cuda_memcpy_bytes_total", "direction")) == {
        "host_to_device": 1000,
        "device_to_host": 24,
    }
    assert scrape.total("cuda_memory_allocated_bytes", kind="device") == 4096
    assert scrape.total("cuda_contexts") == 1
    calls = scrape.by("cuda_api_calls_total", "function")
    calls.pop("cuGetProcAddress", None)
    # The shim's own calls are not the job's, and ABI suffixes are not part of a name.
    assert nonzero(calls) == {
        "cuInit": 1,
        "cuDevicePrimaryCtxRetain": 1,
        "cuCtxSetCurrent": 1,
        "cuModuleLoadData": 1,
        "cuModuleGetFunction": 1,
        "cuMemAlloc": 1,
        "cuLaunchKernel": 5,
        "cuLaunchKernelEx": 1,
        "cuLaunchCooperativeKernel": 1,
        "cuLaunchHostFunc": 1,
        "cuMemcpyHtoD": 1,
        "cuMemcpyAsync": 1,
        "cuCtxGetDevice": 3,
        "cuStreamSynchronize": 1,
        "cuDeviceGetName": 2,
    }


@pytest.mark.parametrize("lookup", LOOKUP_METHODS)
def test_two_abis_of_one_name_keep_their_own_arguments(exporter, start_job, lookup):
    job = start_job(lookup)
    second = job.use_gpu(1)
    job.use_gpu(0)
    assert job.cuCtxGetDevice(...) == 0
    assert job.cuCtxGetDevice_v2(..., second) == 1
    assert job.seen_by(exporter).total("cuda_api_calls_total", function="cuCtxGetDevice") == 2


@pytest.mark.parametrize("mode", ["light", "exact"])
@pytest.mark.parametrize("lookup", ["dlsym", "proc_address"])
def test_an_unknown_function_is_counted_and_gets_its_arguments(exporter, start_job, lookup, mode):
    job = start_job(lookup, mode=mode)
    job.use_gpu()
    for _ in range(2):
        assert job.cuFunctionOfTheFuture(..., 1, 2, 3, 4, 5, 6, 7.0, 8) == 12345678
    calls = job.seen_by(exporter).by("cuda_api_calls_total", "function")
    assert calls["cuFunctionOfTheFuture"] == 2


@pytest.mark.parametrize("lookup", LOOKUP_METHODS)
def test_stream_zero_stays_the_threads_own(exporter, start_job, lookup):
    job = start_job(lookup, per_thread=True)
    job.use_gpu()
    kernel = job.kernel("captured")
    # Only the per-thread default stream can be captured.
    job.cuStreamBeginCapture_v2(0, 0)
    job.launch(kernel, times=2)
    graph = job.cuStreamEndCapture(0, ...)
    assert job.cuGraphGetNodes(graph, 0, ...) == 2
    job.launch(kernel)
    assert job.seen_by(exporter).total("cuda_kernel_launches_total") == 1


@pytest.mark.parametrize("mode", ["off", "light"])
def test_dlsym_answers_as_it_does_without_the_shim(own, preloaded, mode):
    bare = own(Process([PROGRAMS / "dlsym_probe"], ENVIRONMENT))
    shimmed = preloaded([PROGRAMS / "dlsym_probe"], mode=mode)
    assert (bare.finish(), shimmed.finish()) == (0, 0)
    answers = bare.stdout.decode().splitlines()
    assert "after the first layer: second" in answers
    assert "no driver, default cuInit: missing, error" in answers
    assert shimmed.stdout.decode().splitlines() == answers
    assert shimmed.stderr == ""


def inspect(tool, option, library, pattern):
    listing = subprocess.check_output([tool, option, library], text=True)
    return set(re.findall(pattern, listing, re.MULTILINE))


@pytest.mark.parametrize("library", [SHIM.name, "core.so"])
def test_the_shim_has_no_search_path_that_outranks_the_jobs(library):
    assert inspect("readelf", "-d", SHIM.with_name(library), r"\((NEEDED|RPATH)\)") == {"NEEDED"}


def test_the_shim_needs_only_libc_and_exports_only_hooks():
    core = SHIM.with_name("core.so")
    needed, defined = r"NEEDED.*\[(lib\w+)", r"^\w+ [A-Za-z] (\S+)"
    apart_in_old_glibc = {"libdl", "libpthread", "librt"}
    assert inspect("readelf", "-d", SHIM, needed) - {"libdl"} == {"libc"}
    assert inspect("readelf", "-d", core, needed) - apart_in_old_glibc <= {"libc", "libm"}
    exports = inspect("nm", "-D", SHIM, defined)
    assert {"cuLaunchKernel", "cuLaunchKernel_ptsz", "dlsym"} <= exports
    hooks = (r"(cu|nccl)[A-Z]|cupti(Activity|Finalize|Profiler|Subscribe)|dlsym$|_exit$"
             r"|__asan_default|la_version$|_ZN3c1027reportOutOfMemory")
    assert not {name for name in exports if not re.match(hooks, name)}
    entries = {"cupti_exporter_hook_v2", "InitializeInjectionNvtx2"}
    assert inspect("nm", "-D", core, defined) == entries
