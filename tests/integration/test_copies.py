"""Bytes and operations by direction, for every shape of copy."""

import pytest

from .driver_types import (
    DEVICE,
    HOST,
    INVALID_VALUE,
    PAGEABLE,
    UNIFIED,
    batch_operation_3d,
    copy_2d,
    copy_3d,
    float_array,
)
from .remote_job import nonzero

SIZE = 1 << 20


@pytest.fixture(params=[False, True], ids=["legacy", "per_thread"])
def job(request, exporter, start_job):
    started = start_job(per_thread=request.param)
    started.far_context = started.use_gpu(1)
    started.far = started.cuMemAlloc_v2(..., SIZE)
    started.near_context = started.use_gpu(0)
    started.near = started.cuMemAlloc_v2(..., SIZE)
    started.pinned = started.cuMemAllocHost_v2(..., SIZE)
    return started


@pytest.fixture
def copied(exporter, job):
    """Operations and bytes for each direction that has any."""

    def read():
        scrape = job.seen_by(exporter)
        operations = scrape.by("cuda_memcpy_operations_total", "direction")
        sizes = scrape.by("cuda_memcpy_bytes_total", "direction")
        return {d: (operations[d], sizes[d]) for d in nonzero(operations) | nonzero(sizes)}

    return read


def test_copies_that_name_their_direction(job, copied):
    job.cuMemcpyHtoD_v2(job.near, PAGEABLE, 1)
    job.cuMemcpyHtoDAsync_v2(job.near, job.pinned, 2, 0)
    job.cuMemcpyDtoH_v2(PAGEABLE, job.near, 10)
    job.cuMemcpyDtoHAsync_v2(job.pinned, job.near, 20, 0)
    job.cuMemcpyDtoD_v2(job.near + 512, job.near, 100)
    job.cuMemcpyDtoDAsync_v2(job.near + 512, job.near, 200, 0)
    job.cuMemcpyPeer(job.far, job.far_context, job.near, job.near_context, 1000)
    job.cuMemcpyPeerAsync(job.near, job.near_context, job.far, job.far_context, 2000, 0)
    assert copied() == {
        "host_to_device": (2, 3),
        "device_to_host": (2, 30),
        "device_to_device": (2, 300),
        "peer": (2, 3000),
    }


def test_the_direction_of_a_plain_copy_comes_from_its_addresses(job, copied):
    job.cuMemcpy(job.near + 100, PAGEABLE, 1)
    job.cuMemcpyAsync(job.near, job.pinned + 100, 2, 0)
    job.cuMemcpyAsync(job.pinned, job.near + 100, 10, 0)
    job.cuMemcpyAsync(job.near + 512, job.near, 100, 0)
    job.cuMemcpyAsync(job.far, job.near, 1000, 0)
    job.cuMemcpyDtoDAsync_v2(job.far, job.near, 2000, 0)
    job.cuMemcpyAsync(job.pinned, PAGEABLE, 10000, 0)
    assert copied() == {
        "host_to_device": (2, 3),
        "device_to_host": (1, 10),
        "device_to_device": (1, 100),
        "peer": (2, 3000),
        "host_to_host": (1, 10000),
    }


def test_an_address_that_changes_sides_is_looked_up_again(job, copied):
    job.cuMemcpyAsync(job.near, job.pinned, 1, 0)
    job.cuMemFreeHost(job.pinned)
    assert job.cuMemAlloc_v2(..., SIZE) == job.pinned
    job.cuMemcpyAsync(job.near, job.pinned, 10, 0)
    assert copied() == {"host_to_device": (1, 1), "device_to_device": (1, 10)}


def test_2d_and_3d_copies_count_their_extent_without_the_pitch(job, copied):
    host, device = (HOST, PAGEABLE), (DEVICE, job.near)
    job.cuMemcpy2D_v2(copy_2d(device, host, 10, 3, pitch=512))
    job.cuMemcpy2DUnaligned_v2(copy_2d(device, host, 7, 2, pitch=512))
    job.cuMemcpy2DAsync_v2(copy_2d((UNIFIED, job.pinned), (UNIFIED, job.near), 5, 5, pitch=512), 0)
    job.cuMemcpy3D_v2(copy_3d(device, device, 10, 3, 2, pitch=512))
    job.cuMemcpy3DAsync_v2(copy_3d((UNIFIED, job.far), (UNIFIED, job.near), 4, 4, 4, pitch=512), 0)
    job.cuMemcpy3DPeerAsync(copy_3d(device, (DEVICE, job.far), 10, 10, 10, pitch=512), 0)
    assert copied() == {
        "host_to_device": (2, 44),
        "device_to_host": (1, 25),
        "device_to_device": (1, 60),
        "peer": (2, 1064),
    }


def test_arrays_are_on_the_device(job, copied):
    array = job.cuArray3DCreate_v2(..., float_array(64, 64, 1, channels=1))
    job.cuMemcpyHtoA_v2(array, 8, PAGEABLE, 4)
    job.cuMemcpyAtoH_v2(PAGEABLE, array, 8, 40)
    job.cuMemcpyDtoA_v2(array, 8, job.near, 100)
    job.cuMemcpyAtoD_v2(job.near, array, 8, 200)
    job.cuMemcpyAtoA_v2(array, 8, array, 2048, 400)
    assert copied() == {
        "host_to_device": (1, 4),
        "device_to_host": (1, 40),
        "device_to_device": (3, 700),
    }


def test_each_element_of_a_batch_is_one_operation(job, copied):
    stream = job.cuStreamCreate(..., 0)
    batch = [job.near, job.near, job.pinned], [PAGEABLE, job.pinned, job.near], [1, 2, 40], 3
    job.cuMemcpyBatchAsync_v2(*batch, 0, 0, 0, stream)
    job.cuMemcpyBatchAsync(*batch, 0, 0, 0, ..., stream)
    operations = [
        batch_operation_3d(job.near + 4096, job.near, 10, 10, 3),
        batch_operation_3d(job.far, job.near, 10, 10, 5),
    ]
    job.cuMemcpy3DBatchAsync_v2(2, b"".join(operations), 0, stream)
    assert copied() == {
        "host_to_device": (4, 6),
        "device_to_host": (2, 80),
        "device_to_device": (1, 300),
        "peer": (1, 500),
    }


def test_failed_copies_and_memsets_are_not_copies(job, copied):
    job.standinFailNext(INVALID_VALUE)
    assert job.status_of("cuMemcpyHtoD_v2", job.near, PAGEABLE, 100) == INVALID_VALUE
    assert job.status_of("cuMemcpy2D_v2", 0) == INVALID_VALUE
    assert job.status_of("cuMemcpy3DAsync_v2", 0, 0) == INVALID_VALUE
    job.cuMemsetD8Async(job.near, 0, 100, 0)
    job.cuMemcpyDtoH_v2(PAGEABLE, job.near, 1)
    assert copied() == {"device_to_host": (1, 1)}
