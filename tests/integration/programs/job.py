"""A CUDA job that makes the driver calls that standard input asks for, and exits when it ends.

usage: job.py linked|dlsym|proc_address|proc_address_v1 [per_thread]
Its other half is ../remote_job.py. Requests and replies are lines of pickles in hexadecimal.
"""

import ctypes
import functools
import os
import pickle
import re
import signal
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

LOOKUP = sys.argv[1]
PER_THREAD = "per_thread" in sys.argv[2:]

# Asked for with the current version, these names would give a newer ABI than the symbol's.
OLDER_ABIS = {
    "cuCtxCreate_v2": 3020,
    "cuCtxCreate_v3": 11040,
    "cuCtxGetDevice": 12000,
    "cuCtxSynchronize": 12000,
    "cuMemcpyBatchAsync": 12080,
}

# These need STANDIN_DRIVER_VERSION. No real driver has the last two.
NEWER_ABIS = {
    "cuMemcpyWithAttributesAsync": 13020,
    "cuMemcpy3DWithAttributesAsync": 13020,
    "cuStreamBeginCaptureToCig": 13020,
    "cuStreamEndCaptureToCig": 13020,
    "cuLaunchKernel_v9": 13090,
    "cuCtxDestroy_v9": 13090,
}

# RTLD_LOCAL, as every Python framework loads it.
driver = ctypes.CDLL("libcuda.so.1")
Function = ctypes.CFUNCTYPE(ctypes.c_int)


def by_dlsym(symbol):
    return ctypes.cast(getattr(driver, symbol, None), ctypes.c_void_p).value


def by_linking(symbol):
    linked_address = ctypes.CDLL("liblinked_lookup.so").LinkedAddress
    linked_address.restype = ctypes.c_void_p
    return linked_address(symbol.encode())


def ask(get_proc_address, name, version):
    address = ctypes.c_void_p()
    flags = ctypes.c_uint64(2 if PER_THREAD else 0)
    get_proc_address(name.encode(), ctypes.byref(address), version, flags, None)
    return address.value


@functools.cache
def get_proc_address():
    """As the CUDA runtime does, this asks the function for itself."""
    if LOOKUP == "proc_address_v1":
        return Function(ask(driver.cuGetProcAddress, "cuGetProcAddress", 11030))
    return Function(ask(driver.cuGetProcAddress_v2, "cuGetProcAddress", 12000))


@functools.cache
def resolve(symbol):
    if symbol.startswith("standin"):
        return driver[symbol]
    if symbol.startswith("cupti"):
        return ctypes.CDLL("libcupti.so.13")[symbol]
    if symbol.startswith("xla"):
        return ctypes.CDLL("xla_cuda_plugin.so")[symbol]
    if symbol.startswith("nvml"):
        return ctypes.CDLL("libnvidia-ml.so.1")[symbol]
    if LOOKUP.startswith("proc_address"):
        name = re.sub(r"_v\d$", "", symbol)
        return Function(ask(get_proc_address(), name, (OLDER_ABIS | NEWER_ABIS).get(symbol, 13000)))
    find = {"linked": by_linking, "dlsym": by_dlsym}[LOOKUP]
    twin = PER_THREAD and (find(symbol + "_ptsz") or find(symbol + "_ptds"))
    return Function(twin or find(symbol))


def to_c(argument):
    """An Ellipsis is a result, a list an array of words, and bytes a string or a struct."""
    if argument is Ellipsis:
        return ctypes.pointer(ctypes.c_uint64())
    if isinstance(argument, list):
        return (ctypes.c_uint64 * len(argument))(*argument)
    if isinstance(argument, bytes):
        return ctypes.create_string_buffer(argument)
    return ctypes.c_double(argument) if isinstance(argument, float) else ctypes.c_uint64(argument)


def call(symbol, *arguments):
    converted = [to_c(argument) for argument in arguments]
    status = resolve(symbol)(*converted)
    return status, [c[0] for c, given in zip(converted, arguments) if given is Ellipsis]


def repeat(times, calls):
    """Returns the first error."""
    prepared = [(resolve(symbol), [to_c(a) for a in arguments]) for symbol, *arguments in calls]
    for _ in range(times):
        for function, arguments in prepared:
            if status := function(*arguments):
                return status
    return 0


def statuses(calls):
    return [call(*each)[0] for each in calls]


def address_of(symbol):
    return ctypes.cast(resolve(symbol), ctypes.c_void_p).value


def library_of(symbol):
    info = (ctypes.c_char_p * 4)()  # Dl_info, which begins with the file's name.
    return info[0].decode() if ctypes.CDLL(None).dladdr(resolve(symbol), info) else ""


def is_in_driver(symbol):
    return "libcuda.so" in library_of(symbol)


def fork_worker(exits):
    """Like a data loader's worker, the child never uses CUDA."""
    pid = os.fork()
    if pid == 0:
        # libc's exit, which runs the handlers that the child inherited.
        ctypes.CDLL(None).exit(0) if exits else signal.pause()
    return os.waitpid(pid, 0)[1] if exits else pid


def continue_in_child():
    if child := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    return os.getpid()


def await_own_signal(number):
    signal.pthread_sigmask(signal.SIG_BLOCK, [number])
    os.kill(os.getpid(), number)
    return int(signal.sigwait([number]))


def close_descriptors():
    os.closerange(3, 1 << 16)


def evaluate(code, result="None"):
    """Runs statements, whose names last, and returns an expression's value."""
    exec(code, globals())
    return eval(result)


def load_library(name):
    ctypes.CDLL(name)


def call_in(library, function, *arguments):
    """The library is loaded RTLD_LOCAL. None stands for libc and the preloads."""
    return ctypes.CDLL(library)[function](*map(to_c, arguments))


def is_global(symbol):
    return hasattr(ctypes.CDLL(None), symbol)


def in_turn(*steps):
    """Each step is one of these functions with its arguments."""
    return [globals()[action](*arguments) for action, *arguments in steps]


def in_children(count, *steps):
    """Returns their exit statuses. Each takes the steps, and then libc's exit."""
    results = []
    for _ in range(count):
        if (child := os.fork()) == 0:
            try:
                in_turn(*steps)
                call_in(None, "exit", 0)
            finally:
                os._exit(1)
        results.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    return results


def in_threads(count, *steps):
    for _ in range(count):
        thread = threading.Thread(target=in_turn, args=steps)
        thread.start()
        thread.join()


def launch_once():
    call("cuInit", 0)
    call("cuCtxSetCurrent", *call("cuDevicePrimaryCtxRetain", ..., 0)[1])
    (module,) = call("cuModuleLoadData", ..., b"")[1]
    (kernel,) = call("cuModuleGetFunction", ..., module, b"step")[1]
    call("cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0)


def die_of(calls):
    """The first error is the exit status, and no exit handler runs."""
    os._exit(repeat(1, calls) % 256)


def execute(command):
    os.execv(command[0], command)


def name_thread(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


def pid():
    return os.getpid()


def answer(number, action, arguments):
    try:
        result = globals()[action](*arguments)
    except Exception as error:
        result = error
    os.write(1, f"reply {number} {pickle.dumps(result).hex()}.\n".encode())


threads = defaultdict(lambda: ThreadPoolExecutor(1))
for line in sys.stdin:
    thread, *request = pickle.loads(bytes.fromhex(line))
    if thread is None:
        answer(*request)
    else:
        threads[thread].submit(answer, *request)
