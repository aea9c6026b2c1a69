"""In a root-owned folder, another user can do nothing to one's processes. Names stay text."""

import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from tests.support import Process, wait_for
from tests.support.scrape import DIRECT

from .planted import plant_dead, snapshot_of

NOBODY = 65534
BECOME_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
LAUNCHES = "cuda_kernel_launches_total"
FREE_PORT = ["--web.listen-address", "127.0.0.1:0"]


# Automatic, so that it is made before any process and removed after them.
@pytest.fixture(autouse=True)
def directory():
    """Where another user can reach it, which pytest's own folders do not allow."""
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o1777)
        yield Path(top)


@pytest.fixture
def as_nobody(own, directory):
    """Starts a shell script in the folder."""
    if os.geteuid() != 0:
        pytest.skip("only root can play another user")
    return lambda script: own(Process([*BECOME_NOBODY, "sh", "-c", script], cwd=directory))


def working(job, launches=3):
    job.use_gpu()
    job.launch("step", times=launches)
    return job


def only_id(scrape):
    return scrape.one("cuda_process_up").labels["process_id"]


@pytest.mark.parametrize("squat", ["mkdir -m 777 0; touch 0/paused", "touch 0", "ln -s . 0"])
def test_taking_a_users_folder_name_stops_nothing(
    as_nobody, squat, exporter, start_job, program, directory, gpus
):
    assert as_nobody(squat).finish() == 0
    jobs = [start_job(hardware_source="cupti", mode="sampled") for _ in range(2)]
    for job in jobs:
        scrape = working(job).seen_by(exporter)
    assert scrape.by("cuda_process_info", "user") == {"root": 2}
    assert scrape.total(LAUNCHES) == 6
    assert len({path.parent for path in directory.glob("[1-9]*/*.snapshot")}) == 1
    wait_for(gpus[0].counters_owner, "a job to take the counters")
    assert program("pause", "--directory", directory).wait() == 0
    assert not gpus[0].counters_owner()
    assert "writable" in program("doctor", "--directory", directory, *FREE_PORT).stdout.decode()


def test_another_user_can_neither_change_nor_pause_a_process(
    as_nobody, exporter, start_job, gpus
):
    job = working(start_job(hardware_source="cupti", mode="sampled"))
    name = only_id(job.seen_by(exporter))
    for change in (
        f"echo >0/{name}.snapshot",
        f"rm -f 0/{name}.lock",
        f"touch 0/{name}.paused",
        "touch 0/paused",
        "mv 0 1",
    ):
        assert as_nobody(change).finish() != 0, change
    assert as_nobody(f"mkdir 9 && touch paused 9/paused 9/{name}.paused").finish() == 0
    # A later process looks for a pause before it takes the counters.
    later = start_job(hardware_source="cupti", mode="sampled")
    later.use_gpu(1)
    wait_for(
        lambda: [gpu.counters_owner() for gpu in gpus] == [job.pid, later.pid],
        "both jobs to have their counters",
    )
    assert job.seen_by(exporter).total(LAUNCHES, pid=job.pid) == 3


def test_a_copy_never_gets_the_originals_series(as_nobody, serve, directory):
    # Its owner comes after the other user in every order.
    original = directory / "70000"
    original.mkdir()
    plant_dead(original, 1)
    for path in [original, *original.iterdir()]:
        os.chown(path, 70000, -1)

    def copy_is_younger():
        assert as_nobody("mkdir -p 9; cp 70000/* 9; touch -d '1 minute ago' 9/*").finish() == 0
        first, second = (each / "00000000.lock" for each in (original, directory / "9"))
        return first.stat().st_ctime_ns < second.stat().st_ctime_ns

    wait_for(copy_is_younger, "the file system's clock to tick")
    scrape = serve(linger="1h").scrape()
    assert scrape.by("cuda_process_info", "process_id", user="nobody") == {"00000000-9": 1}
    assert scrape.total("cuda_process_info", process_id="00000000") == 1


def test_another_users_locks_hold_up_nothing(as_nobody, exporter, start_job, gpus):
    as_nobody("exec flock . sh -c 'echo held; exec cat'").wait_for_stdout("held")
    job = working(start_job(hardware_source="cupti", mode="sampled"))
    name = only_id(job.seen_by(exporter))
    wait_for(lambda: gpus[0].counters_owner() == job.pid, "the job to take the counters")

    heir = as_nobody(f"exec flock 0 flock 0/{name}.lock sh -c 'echo held; exec cat'")
    os.kill(job.pid, signal.SIGKILL)
    heir.wait_for_stdout("held")
    exporter.wait_for_totals({"cuda_process_up": 0})
    assert working(start_job()).seen_by(exporter).total("cuda_process_up") == 1


def test_another_users_flood_crowds_out_no_process(as_nobody, exporter, start_job, directory):
    assert as_nobody("mkdir $(seq 100 140)").finish() == 0
    for folder in directory.iterdir():
        for number in range(100):
            path = folder / f"{folder.name}{number:05}.snapshot"
            with path.open("wb") as file:
                os.fchown(file.fileno(), NOBODY, NOBODY)
                file.write(snapshot_of(path.stem) if number < 5 else b"")
                file.truncate(4 << 20)
    scrape = working(start_job(workload="mine")).seen_by(exporter)
    assert scrape.total(LAUNCHES, workload="mine") == 3
    assert scrape.total("cuda_workload_kernel_launches_total", workload="mine") == 3


def test_names_stay_text_wherever_they_are_shown(serve, start_job, program, directory):
    name = b'a"b\\c\nd\x1b[2J<i>\xff\xc2\x9b' + "\u202e\u2028".encode()
    shown = 'a"b\\c\ufffdd\ufffd[2J<i>\ufffd\ufffd\ufffd\u202e\u2028'
    exporter = serve(**{"log.level": "debug"})
    job = start_job(workload=os.fsdecode(name), run_id=os.fsdecode(name))
    job.use_gpu()
    job.launch(name)
    labels = job.seen_by(exporter).one(LAUNCHES).labels
    assert labels["workload"] == labels["run_id"] == shown

    with DIRECT.open(f"http://{exporter.address}/") as response:
        page = response.read().decode()
    assert "[2J&#60;i&#62;" in page and "<i>" not in page
    (directory / f"{os.geteuid()}/{os.fsdecode(name)}.snapshot").touch()
    exporter.wait_for_stderr("skipped .*corrupt")
    summary = program("summary", "--directory", directory).stdout.decode()
    for text in page, summary, exporter.stderr:
        assert "[2J" in text and not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e\u2028]|c\nd", text)
