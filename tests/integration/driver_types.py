"""The parts of cuda.h that the tests need. Structs are bytes, in their LP64 layout."""

import struct

INVALID_VALUE = 1
OUT_OF_MEMORY = 2
NO_DEVICE = 100
ECC_UNCORRECTABLE = 214
NOT_READY = 600
ILLEGAL_ADDRESS = 700
ASSERT = 710
LAUNCH_FAILED = 719

HOST, DEVICE, UNIFIED = 1, 2, 4

# An address that the driver has never heard of.
PAGEABLE = 0x1000_0000

_ALLOCATION_PINNED, _ALLOCATION_MANAGED = 1, 2
_FORMAT_FLOAT = 0x20
_LOCATION_DEVICE = 1
_OPERAND_POINTER = 1
_ACCESS_IN_STREAM_ORDER = 1


def launch_config(blocks, stream):
    return struct.pack("7IPPI4x", blocks, 1, 1, 32, 1, 1, 0, stream, 0, 0)


def kernel_node(kernel, blocks=1):
    return struct.pack("P7I4P", kernel, blocks, 1, 1, 32, 1, 1, 0, 0, 0, 0, 0)


def float_array(width, height, depth, channels):
    return struct.pack("3N3I4x", width, height, depth, _FORMAT_FLOAT, channels, 0)


def _addresses(memory_type, address):
    """The fields Host, Device and Array, of which the type chooses one."""
    return (address, 0, 0) if memory_type == HOST else (0, address, 0)


def copy_2d(to, source, width, height, pitch):
    """`to` and `source` are pairs of a memory type and an address."""
    sides = [struct.pack("2NI3PN", 0, 0, s[0], *_addresses(*s), pitch) for s in (source, to)]
    return b"".join(sides) + struct.pack("2N", width, height)


def copy_3d(to, source, width, height, depth, pitch):
    sides = [
        struct.pack("4NI4P2N", 0, 0, 0, 0, side[0], *_addresses(*side), 0, pitch, height)
        for side in (source, to)
    ]
    return b"".join(sides) + struct.pack("3N", width, height, depth)


def batch_operation_3d(to, source, width, height, depth):
    sides = [struct.pack("IP2N2i", _OPERAND_POINTER, side, 0, 0, 0, 0) for side in (source, to)]
    return b"".join(sides) + struct.pack("3N2I", width, height, depth, _ACCESS_IN_STREAM_ORDER, 0)


def memory_on(device, managed=False):
    """Serves as CUmemAllocationProp and as CUmemPoolProps, which begin alike."""
    return struct.pack("4I72x", _ALLOCATION_MANAGED if managed else _ALLOCATION_PINNED,
                       0, _LOCATION_DEVICE, device)
