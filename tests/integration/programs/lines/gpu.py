"""The stand-in GPU as callables with no Python frame, so that their caller's line is the site.

The programs in this folder run on every Python from 3.9 on.
"""

import ctypes
import json
import select
import sys
import time
from functools import partial

cuda = ctypes.CDLL("libcuda.so.1")
context, module = ctypes.c_void_p(), ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
attach = partial(cuda.cuCtxSetCurrent, context)
assert attach() == 0
assert cuda.cuModuleLoadData(ctypes.byref(module), b"") == 0
wait = cuda.cuCtxSynchronize


def kernel(name):
    handle = ctypes.c_void_p()
    assert cuda.cuModuleGetFunction(ctypes.byref(handle), module, name.encode()) == 0
    return handle


def work(milliseconds, name="work", threads=32):
    grid = int(1000 * milliseconds), 1, 1
    return partial(cuda.cuLaunchKernel, kernel(name), *grid, threads, 1, 1, 0, None, None, None)


def sleep(milliseconds):
    return partial(time.sleep, milliseconds / 1000)


def told():
    """Whether a line has come, or standard input has ended."""
    return bool(select.select([sys.stdin], [], [], 0)[0])


def caller():
    """The label of the line that called our caller, as Python itself sees it."""
    frame = sys._getframe(2)
    code = frame.f_code
    return f"{code.co_filename.rpartition('/')[2]}:{frame.f_lineno} {code.co_name}"


def say(value):
    print("said", json.dumps(value), flush=True)
