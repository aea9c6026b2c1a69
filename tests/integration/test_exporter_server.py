"""`serve` under crowds, idle and oversized requests, signals and restarts."""

import os
import re
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import PROGRAM, Exporter, Scrape, wait_for
from tests.support.waiting import DEADLINE_SECONDS, open_once_read

from .machine import ENVIRONMENT
from .planted import own_folder, plant_dead

GET = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"
LAUNCHES = "cuda_kernel_launches_total"


@pytest.fixture
def connect(own):
    def begin(exporter, request=b"", window=None):
        host, port = exporter.address.split(":")
        client = own(socket.socket())
        client.settimeout(DEADLINE_SECONDS)
        if window:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
        client.connect((host, int(port)))
        client.sendall(request)
        return client

    return begin


def answer_to(client):
    with client.makefile("rb") as stream:
        head, _, body = stream.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), body.decode()


def test_100_scrapers_at_once_all_get_the_present_values(exporter, job, connect):
    job.launch("step", times=3)
    job.seen_by(exporter)
    for status, body in map(answer_to, [connect(exporter, GET) for _ in range(100)]):
        assert (status, Scrape(body).total(LAUNCHES)) == (200, 3)


# If each had its worker until it timed out, the scrape would wait past the tests' deadline.
@pytest.mark.parametrize("start", [b"", GET[:20]], ids=["silent", "unfinished"])
def test_idle_connections_do_not_starve_a_scrape(exporter, connect, start):
    for _ in range(600):
        connect(exporter, start)
    assert exporter.scrape().total("cupti_exporter_build_info") == 1


def test_clients_that_never_read_do_not_starve_a_scrape(own, connect, directory):
    plant_dead(own_folder(directory), 500)
    exporter = own(Exporter.serve(directory=directory, linger="1h"))

    def all_are_served():
        return answer_to(connect(exporter, GET))[1].count("\ncuda_process_up{") == 500

    wait_for(all_are_served, "an answer that fits no socket's buffer")
    for _ in range(20):
        connect(exporter, GET, window=1024)
    assert all_are_served()


def test_sixteen_slow_readers_make_way_for_a_scrape(own, connect, directory):
    plant_dead(own_folder(directory), 500)
    exporter = own(Exporter.serve(directory=directory, linger="1h"))

    def has_all(text):
        return text.count("\ncuda_process_up{") == 500

    wait_for(lambda: has_all(answer_to(connect(exporter, GET))[1]), "a large answer")
    scraped, reading = threading.Event(), []

    def read_at_250_kb_a_second(client):
        """Returns whether the whole answer arrived. It hurries once the scrape is over."""
        with client.makefile("rb") as stream:
            head = b"".join(iter(stream.readline, b"\r\n"))
            missing = int(re.search(rb"Content-Length: (\d+)", head)[1])
            reading.append(client)
            while piece := stream.read1(12_500):
                missing -= len(piece)
                scraped.wait(len(piece) / 250_000)
        return missing == 0

    with ThreadPoolExecutor(16) as pool:
        clients = [connect(exporter, GET, window=16384) for _ in range(16)]
        readers = pool.map(read_at_250_kb_a_second, clients)
        wait_for(lambda: len(reading) == 16, "every worker to be sending")
        answer = answer_to(connect(exporter, GET))[1]
        scraped.set()
    # Had the scrape waited for a worker to finish or to give up, none or all would be cut short.
    assert has_all(answer) and 1 <= list(readers).count(False) <= 8


@pytest.mark.parametrize(
    "request_start, status",
    [
        (b"GET /".ljust(16384, b"x"), 400),
        (b"GET /metrics HTTP/1.1\r\nCookie: ".ljust(16384, b"x"), 400),
        (b"POST /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999999\r\n\r\n", 405),
        (b"\x16\x03\x01\x02\x00\r\n\r\n", 400),
    ],
    ids=["path", "header", "body", "tls"],
)
def test_an_oversized_request_is_refused_before_its_end(exporter, connect, request_start, status):
    clients = [connect(exporter, request_start) for _ in range(20)]
    assert {answer_to(client)[0] for client in clients} == {status}
    assert exporter.scrape().total("cupti_exporter_build_info") == 1


def test_after_a_kill_process_counters_go_on_and_workloads_show_only_new_work(serve, start_job):
    first = serve()
    ended, living = start_job(), start_job()
    for job in ended, living:
        job.use_gpu()
        job.launch("step", times=100)
        job.cuCtxSynchronize()
    ended.finish(first)
    before = living.seen_by(first)
    os.kill(first.pid, signal.SIGKILL)
    first.wait()

    second = serve(**{"web.listen-address": first.address})
    sums = [sample for sample in second.scrape().samples if "cuda_workload_" in sample.name]
    assert sums and [sample for sample in sums if sample.value] == []
    living.launch("step", times=7)
    after = living.seen_by(second)
    assert [sample for sample in after.fallen_since(before) if "pid" in sample.labels] == []
    assert (after.total(LAUNCHES), after.total("cuda_workload_kernel_launches_total")) == (207, 7)


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("linger: 1h\n")
    return path


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_signal_waits_for_no_client_and_no_file(serve, connect, config, number):
    exporter = serve(options=["--config.file", config])
    connect(exporter, GET[:20])
    config.unlink()
    os.mkfifo(config)
    os.kill(exporter.pid, signal.SIGHUP)
    # It opens once the exporter is reading, which then never ends.
    with open_once_read(config):
        os.kill(exporter.pid, number)
        assert exporter.wait() == 0


def test_sighup_applies_what_it_can_and_names_the_rest(serve, config, start_job):
    exporter = serve(options=["--config.file", config])
    job = start_job()
    job.use_gpu()
    job.launch("step", times=3)
    job.finish(exporter)
    config.write_text("linger: 0s\nweb.telemetry-path: /gpu\nlog.level: debug\nmode: light\n")
    os.kill(exporter.pid, signal.SIGHUP)
    exporter.wait_for_stderr("reloaded")
    assert "linger is now 0s" in exporter.stderr and "mode is for jobs" in exporter.stderr
    scrape = Scrape.fetch(f"http://{exporter.address}/gpu")
    assert scrape.total("cuda_process_up") is None
    assert scrape.total("cuda_workload_kernel_launches_total") == 3


def test_sighup_says_each_time_what_needs_a_restart(own, config, directory):
    def save(port, interval):
        config.write_text(f"web.listen-address: 127.0.0.1:{port}\ninterval: {interval}\n")

    save(0, "1s")
    words = ["serve", "--devices", "--directory", directory, "--config.file", config]
    exporter = own(Exporter([PROGRAM, *words], ENVIRONMENT))
    exporter.scrape()
    save(1, "2s")
    for times in 1, 2:
        os.kill(exporter.pid, signal.SIGHUP)
        wait_for(lambda: exporter.stderr.count("reloaded") == times, "the reload")
        for key in "web.listen-address", "interval":
            assert exporter.stderr.count(f"{key} cannot change without a restart") == times
    assert exporter.scrape().total("cupti_exporter_build_info") == 1


@pytest.mark.parametrize(
    "text, cause", [("web.telemetry-path: /gpu\nlinger: soon\n", ":2: linger"), (None, "No such")]
)
def test_sighup_keeps_the_old_settings_if_the_file_is_wrong(serve, config, text, cause):
    exporter = serve(options=["--config.file", config])
    config.write_text(text) if text else config.unlink()
    os.kill(exporter.pid, signal.SIGHUP)
    exporter.wait_for_stderr("the settings stay as they were")
    assert cause in exporter.stderr
    assert exporter.scrape().total("cupti_exporter_build_info") == 1


def test_sighup_without_a_config_file_says_so(exporter):
    os.kill(exporter.pid, signal.SIGHUP)
    exporter.wait_for_stderr("nothing to reload")
    assert exporter.scrape().total("cupti_exporter_build_info") == 1
