"""What a set of CUPTI headers declares, as the compiler lays it out."""

import re
import subprocess
import tempfile

from elftools.elf.elffile import ELFFile

HEADERS = [
    "cupti_activity.h",
    "cupti_pmsampling.h",
    "cupti_profiler_host.h",
    "cupti_profiler_target.h",
    "cupti_target.h",
]


class Declarations:
    """structs[name][field] is (offset, size), and constants[name] an enumerator's value."""

    def __init__(self, folder, flags):
        headers = [folder / name for name in HEADERS if (folder / name).exists()]
        with tempfile.NamedTemporaryFile() as output:
            compiler = ["g++", "-g", "-fno-eliminate-unused-debug-types", "-w", f"-I{folder}"]
            subprocess.run(
                [*compiler, *flags, "-xc++", "-c", "-", "-o", output.name],
                input="".join(f'#include "{header}"\n' for header in headers),
                text=True,
                check=True,
            )
            (unit,) = ELFFile(output).get_dwarf_info().iter_CUs()
            entries = list(unit.iter_DIEs())
            self.constants = {
                _name(entry): _value(entry, "const_value")
                for entry in entries
                if entry.tag == "DW_TAG_enumerator"
            }
            self.structs = {
                _name(entry): _fields(_type(entry))
                for entry in entries
                if entry.tag == "DW_TAG_typedef" and _name(entry).startswith("CUpti_")
            }

    def newest(self, record):
        """CUpti_ActivityKernel10 for CUpti_ActivityKernel9, if that is the last of its line."""
        line = record.rstrip("0123456789")
        names = [name for name in self.structs if re.fullmatch(rf"{line}\d*", name)]
        return max(names, key=lambda name: (len(name), name))


def _value(entry, attribute):
    return entry.attributes[f"DW_AT_{attribute}"].value


def _name(entry):
    return _value(entry, "name").decode()


def _type(entry):
    return entry.get_DIE_from_attribute("DW_AT_type")


def _size(entry):
    sized = "DW_AT_byte_size" in entry.attributes
    return _value(entry, "byte_size") if sized else _size(_type(entry))


def _fields(struct):
    return {
        _name(member): (_value(member, "data_member_location"), _size(member))
        for member in struct.iter_children()
        if {"DW_AT_name", "DW_AT_data_member_location"} <= member.attributes.keys()
    }
