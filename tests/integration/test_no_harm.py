"""Mode sampled adds no ordering to a job, changes nothing that it measures, and never hangs it."""

import struct

import pytest
from pytest import approx

from .driver_types import INVALID_VALUE, NOT_READY, OUT_OF_MEMORY, PAGEABLE, memory_on
from .guests import await_tracing
from .machine import kernel_blocks
from .remote_job import launch_call, nonzero
from .sampled import BLOCKS, SYNCHRONIZE, TOLERANCE, rounds_until_timed, timed_launches

# In blocks: a kernel that outlasts the test.
ENDLESS = 2_000_000_000
NON_BLOCKING = 1
DISABLE_TIMING = 2

shared_queues = pytest.mark.parametrize("queues, streams", [(1, 2), (2, 3), (None, 14)])


@pytest.fixture
def job(job_in_mode):
    return job_in_mode("sampled", overhead_budget="100%")


@pytest.fixture
def job_with(job_in_mode):
    def start(queues, streams, mode="sampled"):
        env = {"CUDA_DEVICE_MAX_CONNECTIONS": queues} if queues else {}
        job = job_in_mode(mode, overhead_budget="100%", env=env)
        return job, [job.cuStreamCreate(..., NON_BLOCKING) for _ in range(streams)]

    return start


@shared_queues
def test_a_kernel_runs_beside_those_that_wait_for_it(job_with, queues, streams):
    job, (*waiting, last) = job_with(queues, streams)
    for stream in waiting:
        job.launch("waits", blocks=ENDLESS, stream=stream)
    job.launch("arrives", stream=last)
    assert timed_launches(job) == streams
    assert job.standinMarksBehindWork(...) == 0
    job.cuStreamSynchronize(last)


@shared_queues
@pytest.mark.parametrize("mark", ["event", "cuStreamWaitValue32_v2", "cuStreamWriteValue32_v2"])
def test_the_standin_deadlocks_on_a_mark_behind_a_kernel(job_with, queues, streams, mark):
    job, (*waiting, last) = job_with(queues, streams, "light")
    for stream in waiting:
        job.launch("waits", blocks=ENDLESS, stream=stream)
        if mark == "event":
            job.cuEventRecord(job.cuEventCreate(..., 0), stream)
        else:
            job.call(mark, stream, 0, 0, 0)
    job.launch("arrives", stream=last)
    assert job.standinMarksBehindWork(...) > 0
    assert job.status_of("cuStreamQuery", last) == NOT_READY


@shared_queues
def test_no_kind_of_work_gets_a_mark_behind_it(job_with, queues, streams):
    job, every = job_with(queues, streams)
    kernel, memory = job.kernel("step"), job.cuMemAlloc_v2(..., 1 << 20)
    pinned = job.cuMemAllocHost_v2(..., 1 << 20)
    job.cuStreamBeginCapture_v2(every[0], 0)
    job.launch(kernel, times=2, blocks=100, stream=every[0])
    graph = job.cuGraphInstantiateWithFlags(..., job.cuStreamEndCapture(every[0], ...), 0)
    calls = [call for stream in every for call in (
        launch_call(kernel, 300, stream), ("cuGraphLaunch", graph, stream),
        ("cuMemcpyAsync", memory, pinned, 200_000, stream),
        ("cuMemsetD8Async", memory, 0, 100_000, stream))]
    job.repeat(5, *calls)
    assert timed_launches(job) > 0
    assert job.standinMarksBehindWork(...) == 0


@shared_queues
def test_kernels_that_share_a_queue_have_their_times(exporter, job_with, queues, streams):
    job, every = job_with(queues, streams)
    kernel = job.kernel("beside")
    calls = [launch_call(kernel, 20_000, stream) for stream in every]
    rounds = rounds_until_timed(exporter, job, ["beside"], *calls)
    assert kernel_blocks(job.finish(exporter)) == approx(
        {"beside": rounds * streams * 20_000}, rel=TOLERANCE)


def test_the_wait_in_a_shared_queue_is_not_a_kernels_time(exporter, job_with):
    job, (first, second) = job_with(1, 2)
    chained, held = job.kernel("chained"), job.kernel("held")
    # The second of the chain keeps `held` in the queue until the first has ended.
    calls = [*[launch_call(chained, 20_000, first)] * 2, launch_call(held, 5000, second)]
    rounds = rounds_until_timed(exporter, job, ["chained", "held"], *calls)
    assert kernel_blocks(job.finish(exporter)) == approx(
        {"chained": rounds * 40_000, "held": rounds * 5000}, rel=TOLERANCE)


def test_the_wait_for_another_process_is_not_a_kernels_time(exporter, job):
    calls = [("standinLoseGpu", 4_000_000), launch_call(job.kernel("step"), 1000)]
    rounds = rounds_until_timed(exporter, job, ["step"], *calls)
    assert kernel_blocks(job.finish(exporter)) == approx({"step": rounds * 1000}, rel=TOLERANCE)


@pytest.mark.parametrize("queues", [1, None])
def test_the_jobs_own_events_read_what_they_read_without_us(job_with, queues):
    readings = []
    for mode in "light", "sampled":
        job, (stream,) = job_with(queues, 1, mode)
        start, stop = job.cuEventCreate(..., 0), job.cuEventCreate(..., 0)
        # Behind other work, so that the host's time does not count.
        job.repeat(1, launch_call(job.kernel("delay"), 1_000_000, stream),
                   ("cuEventRecord", start, stream), launch_call(job.kernel("tuned"), 20, stream),
                   ("cuEventRecord", stop, stream), ("cuEventSynchronize", stop))
        bits = job.cuEventElapsedTime(..., start, stop)
        readings += struct.unpack("f", struct.pack("I", bits))
    assert timed_launches(job) == 2
    assert readings == approx([0.0224, 0.0224])


@pytest.mark.parametrize("flags, most", [(0, 3), (DISABLE_TIMING, None)])
def test_short_work_behind_a_timing_event_is_spared_and_still_has_its_time(
        exporter, job_in_mode, flags, most):
    job = job_in_mode("sampled", overhead_budget="100%")
    start, stop = job.cuEventCreate(..., flags), job.cuEventCreate(..., flags)
    calls = [("cuEventRecord", start, 0), launch_call(job.kernel("tuned"), BLOCKS),
             ("cuEventRecord", stop, 0), ("cuEventSynchronize", stop)]
    ours = job.standinUntimedEventRecords(...) + (0 if flags == 0 else 2 * 600)
    job.repeat(600, *calls)
    timed = timed_launches(job) - ours / 2
    assert 0 < timed <= most if most else timed > 20
    rounds = 600 + 600 * rounds_until_timed(exporter, job, ["tuned"], *calls * 600)
    assert kernel_blocks(job.finish(exporter)) == approx({"tuned": rounds * BLOCKS}, rel=TOLERANCE)


@pytest.mark.parametrize("reason", ["none", "timing_event", "second_stream"])
def test_a_launch_is_held_only_where_the_job_cannot_tell(exporter, job, reason):
    job.cuEventCreate(..., 0 if reason == "timing_event" else DISABLE_TIMING)
    kernel = job.kernel("tiny")
    if reason == "second_stream":
        job.launch(kernel, blocks=ENDLESS, stream=job.cuStreamCreate(..., NON_BLOCKING))

    def held():
        scrape = job.seen_by(exporter)
        return scrape.total("cupti_exporter_job_delay_seconds_total", reason="sample")

    before = held()
    for _ in range(10):
        job.launch(kernel)
        after = held()
    assert (after > before) == (reason == "none")


def test_another_threads_kernel_is_not_billed_to_a_sample(exporter, job):
    stream = job.cuStreamCreate(..., NON_BLOCKING)
    short, intruder = job.kernel("short"), job.kernel("intruder")
    other = job.on("other")
    other.use_gpu()
    for _ in range(3):
        job.standinPauseNextLaunch()
        launched = other.begin("repeat", 1, [launch_call(short, 2000, stream)])
        job.standinAwaitPausedLaunch()
        job.launch(intruder, blocks=200_000, stream=stream)
        job.standinResumeLaunch()
        assert launched() == 0
    job.cuCtxSynchronize()
    rounds = 3 + rounds_until_timed(exporter, job, ["short"], launch_call(short, 2000, stream))
    assert kernel_blocks(job.finish(exporter))["short"] == approx(rounds * 2000, rel=TOLERANCE)


def test_launches_that_block_cost_only_their_samples(exporter, job):
    kernel = job.kernel("step")
    # A copy that has a time must not make the kernels' lack of one read as an idle GPU.
    upload = ("cuMemcpyHtoD_v2", job.cuMemAlloc_v2(..., 1 << 22), PAGEABLE, 1 << 22)
    exporter.wait_for_scrape(
        lambda scrape: job.repeat(1, upload) or scrape.total("cuda_memcpy_seconds_total"))
    job.standinBlockLaunches(1)
    job.launch(kernel, times=150, blocks=2000)
    scrape = exporter.wait_for_scrape(lambda scrape: scrape.select(
        "cupti_exporter_source_state", state="unavailable", reason="samples_too_uncertain"))
    assert scrape.total("cuda_kernel_seconds_total") is None
    job.standinBlockLaunches(0)
    rounds = rounds_until_timed(exporter, job, ["step"], launch_call(kernel, 2000))
    final = job.finish(exporter)
    assert final.total("cupti_exporter_uncertain_samples_total") >= 150
    assert kernel_blocks(final) == approx({"step": (150 + rounds) * 2000}, rel=TOLERANCE)


def test_shorter_launches_that_lose_their_samples_are_not_priced_as_the_others(exporter, job):
    longer, shorter = 327_000, 263_000  # These have one shape.
    kernel = job.kernel("step")
    kept = 0
    while kept < 2:
        job.repeat(1, launch_call(kernel, longer), SYNCHRONIZE)
        job.seen_by(exporter)  # GPU times follow the counts.
        scrape = job.seen_by(exporter)
        launched = scrape.total("cuda_kernel_launches_total")
        kept = launched - scrape.total("cupti_exporter_uncertain_samples_total")
    job.standinBlockLaunches(1)
    job.launch(kernel, times=10, blocks=shorter)
    assert kernel_blocks(job.finish(exporter))["step"] == approx(
        launched * longer + 10 * shorter, rel=TOLERANCE)


def test_when_all_launches_block_times_are_absent_and_counts_go_on(exporter, job_in_mode):
    job = job_in_mode("sampled", env={"CUDA_LAUNCH_BLOCKING": 1})
    job.launch("step", times=50)
    assert timed_launches(job) == 0
    scrape = job.finish(exporter)
    assert scrape.select("cupti_exporter_source_state", state="unavailable",
                         reason="launches_block")
    assert nonzero(scrape.by("cuda_kernel_launches_total", "kernel")) == {"step": 50}
    assert scrape.total("cuda_kernel_seconds_total") is None
    assert scrape.total("cuda_gpu_busy_seconds_total") is None
    assert "CUDA_LAUNCH_BLOCKING" in job.process.stderr


@pytest.mark.parametrize("end", ["destroy", "reset", "release", "green"])
def test_a_context_can_end_with_samples_pending(exporter, job, end):
    if end == "destroy":
        call = ("cuCtxDestroy_v2", job.cuCtxCreate_v4(..., 0, 0, 0))
    elif end == "green":
        call = ("cuGreenCtxDestroy", job.cuGreenCtxCreate(..., 1, 0, 0))
        job.cuCtxSetCurrent(job.cuCtxFromGreenCtx(..., call[1]))
    else:
        call = (f"cuDevicePrimaryCtx{end.capitalize()}_v2", 0)
    finished = rounds_until_timed(exporter, job, ["finished"],
                                  launch_call(job.kernel("finished"), 5000))
    before = timed_launches(job)
    job.launch("pending", times=3, blocks=ENDLESS)
    assert timed_launches(job) == before + 3
    job.call(*call)
    job.seen_by(exporter)

    job.use_gpu(1)
    after = rounds_until_timed(exporter, job, ["after"], launch_call(job.kernel("after"), 7000))
    assert kernel_blocks(job.finish(exporter)) == approx(
        {"finished": finished * 5000, "after": after * 7000}, rel=TOLERANCE)


def test_nothing_of_ours_disturbs_a_capture(exporter, job):
    captured, eager = job.cuStreamCreate(..., 1), job.cuStreamCreate(..., 1)
    kernel, memory = job.kernel("step"), job.cuMemAlloc_v2(..., 4096)
    job.cuStreamBeginCapture_v2(captured, 0)
    job.launch(kernel, times=5, stream=captured)
    job.cuMemcpyAsync(memory, memory + 2048, 2048, captured)
    assert timed_launches(job) == 0
    # These samples are taken and polled while the capture is open.
    rounds_until_timed(exporter, job, ["step"], launch_call(kernel, 2000, eager))
    assert job.standinCaptureIntrusions(...) == 0

    job.cuEventRecord(job.cuEventCreate(..., 0), captured)
    assert job.standinCaptureIntrusions(...) == 1


def test_our_calls_and_memory_are_not_counted_as_the_jobs(exporter, job, job_in_mode):
    unsampled = job_in_mode("light")
    seen = []
    for each in job, unsampled:
        each.cuMemAllocHost_v2(..., 4096)
        each.launch("step", times=10)
        each.cuCtxSynchronize()
        assert timed_launches(each) == (10 if each is job else 0)
        scrape = each.seen_by(exporter)
        assert scrape.total("cuda_memory_allocated_bytes", kind="pinned", pid=each.pid) == 4096
        seen.append(each.finish(exporter).by("cuda_api_calls_total", "function", pid=each.pid))
    assert seen[0] == seen[1]


def test_a_failed_launch_leaves_no_sample(exporter, job):
    kernel = job.kernel("step")
    calls = [launch_call(kernel, threads=2048), ("standinFailNext", OUT_OF_MEMORY),
             launch_call(kernel, 5000)]
    assert job.ask("statuses", calls * 5) == [INVALID_VALUE, 0, OUT_OF_MEMORY] * 5
    rounds = rounds_until_timed(exporter, job, ["step"], launch_call(kernel, 5000))
    scrape = job.finish(exporter)
    assert scrape.total("cuda_kernel_launches_total") == rounds
    assert kernel_blocks(scrape) == approx({"step": rounds * 5000}, rel=TOLERANCE)


def test_after_a_fault_of_ours_a_context_can_end_at_once(exporter, job):
    job.launch("pending", blocks=ENDLESS)
    # No GPU has that number, which the hook finds out only after the call.
    calls = [("cuMemCreate", ..., 4096, memory_on(1000), 0), ("cuDevicePrimaryCtxReset_v2", 0)]
    assert not job.ask("is_in_driver", "cuDevicePrimaryCtxReset_v2")
    assert job.ask("statuses", calls) == [0, 0]
    await_tracing(exporter, job, "failed", reason="hook_error")
    assert job.process.finish() == 0, job.process.stderr


def test_a_job_says_when_its_folder_has_become_usable(exporter, start_job, directory):
    directory.touch()
    job = start_job()
    job.use_gpu()
    job.launch("step", times=3)
    job.process.wait_for_stderr("metrics are not published")
    directory.unlink()
    job.process.wait_for_stderr("metrics are published now")
    assert job.finish(exporter).total("cuda_kernel_launches_total") == 3
    assert job.process.stderr.count("cupti-exporter:") == 2
