"""`doctor`, on a machine where all is well and with one thing wrong at a time."""

import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from tests.support import PROGRAM, Process, flags, wait_for

from .machine import ENVIRONMENT, STANDINS, UUIDS

CUPTI_SETTING = "CUPTI_EXPORTER_CUPTI_LIBRARY"


class Diagnosis:
    def __init__(self, process):
        self.status = process.finish()
        self.text = process.stdout.decode()
        self._lines = re.findall(r"^(ok|warning|problem) +(GPU \d|\w+) +(.*)$", self.text, re.M)

    def __getitem__(self, topic):
        """Each finding as "verdict: text"."""
        return [f"{verdict}: {text}" for verdict, about, text in self._lines if about == topic]

    def says(self, topic, pattern):
        """Whether the first finding on the topic begins so."""
        assert self[topic], self.text
        return re.match(pattern, self[topic][0])


@pytest.fixture
def doctor(own, directory):
    def examine(env=(), program=PROGRAM, machine=ENVIRONMENT, **settings):
        settings = {"directory": directory, "web.listen-address": "127.0.0.1:0"} | settings
        return Diagnosis(own(Process([program, "doctor", *flags(**settings)], machine | dict(env))))

    return examine


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_every_source_is_measured_on_every_gpu(doctor, directory, gpus):
    found = doctor()
    assert found.status == 0 and "0 problems" in found.text
    assert found["driver"] == ["ok: supports CUDA 13.0"]
    assert found["GPU 1"] == [f"ok: Stand-in GPU, {UUIDS[1]}, MIG off"]
    assert found.says("health", r"ok: .*power 300\.0 W")
    for source in "gpm", "cupti":
        firsts = [line.split(",")[0] for line in found[source]]
        assert firsts == ["ok: SM active 80.0%", "ok: SM active 40.0%"]
    assert found["counters"] == ["ok: these settings choose gpm"] * 2
    assert not directory.exists() and not gpus[0].saw("had_context")


@pytest.mark.parametrize(
    "controls, settings, choice",
    [
        ({}, {"hardware.source": "cupti"}, "ok: .* choose cupti"),
        ({}, {"hardware.source": "none"}, "ok: none"),
        ({"generation": 8}, {}, "ok: .* choose cupti"),
        ({"generation": 8}, {"mode": "light"}, "warning: .* no source.* mode light"),
        ({"generation": 8}, {"hardware.source": "gpm"}, "warning: .* no source"),
        ({"denied": 1}, {"hardware.source": "cupti"}, "warning: .* fall back to gpm"),
    ],
)
def test_the_choice_follows_the_settings(doctor, gpus, controls, settings, choice):
    gpus[0].set(**controls)
    gpus[1].set(lost=1)
    found = doctor(**settings)
    assert found.says("counters", choice) and found.status == 0


def test_a_source_that_fails_has_a_cause_and_a_remedy(doctor, gpus):
    gpus[1].set(denied=1, generation=8)
    with gpus[0].counters_taken():
        found = doctor()
    taken, denied = found["cupti"]
    assert "dcgmi profile --pause" in taken and "CAP_PERFMON" in denied
    assert "Hopper" in found["gpm"][1]


def test_our_own_sampler_is_named_and_so_is_a_pause(doctor, serve_devices, program, directory):
    server = serve_devices(**{"hardware.source": "cupti"})
    ours = rf"ok: not tried: our own sampler in pid {server.pid} "
    wait_for(lambda: doctor().says("cupti", ours), "doctor to name the sampler")
    assert program("pause", "--directory", directory).wait() == 0
    found = doctor()
    assert len(found["pause"]) == 1 and found.says("pause", "warning: .*resume")
    assert found.says("cupti", "ok: SM active")


def test_mig_instances_are_measured_in_place_of_their_gpu(doctor, gpus):
    gpus[0].set(instances=1)
    found = doctor()
    whole, part = found["GPU 0"]
    assert whole.endswith("MIG on") and gpus[0].instance_uuid(1) in part
    assert found.says("gpm", r"ok: SM active 20\.0%") and found.says("cupti", "warning: .*MIG")


def test_a_stall_is_reported_and_the_rest_checked(doctor, gpus, tmp_path):
    gpus[0].set(stall=1)
    found = doctor(python=script(tmp_path / "python", "exec sleep 1000"), timeout="1s")
    assert found.says("NVML", "warning: NVML gave no answer")
    assert found.says("Python", "warning: .* gave no answer")
    assert found["port"]


def test_with_no_driver_that_is_the_one_problem(doctor):
    load = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
    if subprocess.run(load, capture_output=True).returncode == 0:
        pytest.skip("this machine has a driver")
    found = doctor(machine={"LD_LIBRARY_PATH": ""})
    assert found.status == 1 and "1 problem," in found.text
    assert found.says("driver", "problem: libcuda.so.1 was not found") and not found["NVML"]
    assert found.says("shim", "ok") and found.says("folder", "ok") and found.says("port", "ok")


def test_gpus_that_cuda_cannot_see_are_still_measured(doctor):
    found = doctor({"CUDA_VISIBLE_DEVICES": ""})
    assert found.says("driver", "problem: .*CUDA_VISIBLE_DEVICES") and found.says("gpm", "ok")


def test_a_pythons_own_cupti_comes_first(doctor, tmp_path):
    packages = tmp_path / "lib/site-packages"
    wheel = packages / "nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    shutil.copy(STANDINS / "libcupti.so.13", wheel)
    python = script(tmp_path / "python", f"echo {packages}")
    found = doctor({CUPTI_SETTING: "", "STANDIN_CUPTI_VERSION": 130101}, python=python)
    assert found["CUPTI"] == [f"ok: {python} gets {wheel}/libcupti.so.13, version 13.1.1"]


def test_a_missing_cupti_or_python_is_no_problem_and_names_stay_text(doctor):
    found = doctor({CUPTI_SETTING: "/missing/\x1b[2J\nok"}, python="/missing/python")
    assert found.says("CUPTI", "warning: .*/missing/\ufffd\\[2J\ufffdok")
    assert found.says("Python", "warning: .* cannot be run") and found.status == 0


def test_a_tree_without_its_shim_is_a_problem(doctor, tmp_path):
    (tmp_path / "bin").mkdir()
    found = doctor(program=shutil.copy(PROGRAM, tmp_path / "bin"))
    assert found.says("shim", "problem: .* is missing") and found.status == 1


def test_a_folder_that_cannot_be_made_is_a_problem(doctor, tmp_path):
    (tmp_path / "file").touch()
    found = doctor(directory=tmp_path / "file/snapshots")
    assert found.says("folder", "problem: .*/file is not a folder") and found.status == 1


@pytest.mark.parametrize("mode", [0o777, 0o1777])
def test_isolation_needs_a_sticky_folder_of_roots(doctor, directory, mode):
    directory.mkdir()
    directory.chmod(mode)
    safe = os.geteuid() == 0 and mode == 0o1777
    assert doctor().says("isolation", "ok" if safe else "warning: .*install -d")


def test_a_taken_port_is_a_warning(doctor):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        found = doctor(**{"web.listen-address": f"127.0.0.1:{holder.getsockname()[1]}"})
    assert found.says("port", "warning: .* is taken") and found.status == 0
