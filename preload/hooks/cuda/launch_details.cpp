#include "preload/hooks/cuda/launch_details.h"

#include "preload/state/process.h"

namespace cupti_exporter {
namespace {

void NoteSmLimits(std::uint8_t gpu) {
  bool known = true;
  const auto ask = [&](CUdevice_attribute attribute) {
    int value = 0;
    known &= process->driver.deviceGetAttribute(&value, attribute, gpu) == CUDA_SUCCESS;
    return static_cast<std::uint32_t>(value);
  };
  const wire::SmLimits limits(ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                              ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                              ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                              ask(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
                              ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
                              ask(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
                              ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
                              ask(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK));
  if (known) process->launch_notes.SetLimits(gpu, limits);
}

}  // namespace

std::uint64_t FingerprintOf(CUfunction function, const Geometry& geometry) {
  constexpr std::uint64_t kOddMultiplier = 0x100000001B3;
  std::uint64_t fingerprint = KeyOf(function) * kOddMultiplier + geometry.shared_bytes;
  for (const unsigned size : geometry.grid) fingerprint = fingerprint * kOddMultiplier + size;
  for (const unsigned size : geometry.block) fingerprint = fingerprint * kOddMultiplier + size;
  return fingerprint;
}

void NoteLaunch(ShapeId shape, CUfunction function, const Geometry& geometry,
                std::uint64_t launches) {
  LaunchNotes& notes = process->launch_notes;
  if (process->shapes[shape].subject == Shapes::kUnnamed ||
      !notes.Claim(shape, FingerprintOf(function, geometry), launches)) {
    return;
  }
  const Driver& driver = process->driver;
  const std::uint8_t gpu = process->shapes[shape].gpu;
  const char* name = nullptr;
  const bool is_function = driver.funcGetName(&name, function) == CUDA_SUCCESS;
  const auto ask = [&](int& value, CUfunction_attribute attribute) {
    return (is_function
                ? driver.funcGetAttribute(&value, attribute, function)
                : driver.kernelGetAttribute(&value, attribute, reinterpret_cast<CUkernel>(function),
                                            gpu)) == CUDA_SUCCESS;
  };
  int registers = 0;
  int shared_bytes = 0;
  int carveout = 0;
  if (!ask(registers, CU_FUNC_ATTRIBUTE_NUM_REGS) ||
      !ask(shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) ||
      !ask(carveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)) {
    return;
  }
  const auto& [grid, block, dynamic_bytes] = geometry;
  notes.Set(shape, wire::LaunchDetails({grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]},
                                       registers, shared_bytes, dynamic_bytes, carveout));
  if (!notes.Limits(gpu)) NoteSmLimits(gpu);
}

}  // namespace cupti_exporter
