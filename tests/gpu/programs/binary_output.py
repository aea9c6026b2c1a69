"""Sends stdin through the GPU to stdout, and exits with 42."""
import ctypes
import sys

driver = ctypes.CDLL("libcuda.so.1")
data = sys.stdin.buffer.read()
size = ctypes.c_size_t(len(data))
result = ctypes.create_string_buffer(len(data))
context, memory = ctypes.c_void_p(), ctypes.c_void_p()

assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
assert driver.cuMemAlloc_v2(ctypes.byref(memory), size) == 0
assert driver.cuMemcpyHtoD_v2(memory, data, size) == 0
assert driver.cuMemcpyDtoH_v2(result, memory, size) == 0
sys.stdout.buffer.write(result.raw)
sys.exit(42)
