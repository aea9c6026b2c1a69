// Copies. Each hook serves the blocking form of a function and, with a trailing stream, the
// asynchronous one.
#include <pthread.h>

#include "preload/gpu_time/events/launch_timer.h"
#include "preload/hooks/cuda/call.h"
#include "preload/hooks/cuda/describe_work.h"
#include "preload/hooks/cuda/hook_table.h"
#include "preload/hooks/cuda/short_path.h"
#include "preload/hooks/cuda/submit.h"
#include "preload/state/faults.h"

namespace cupti_exporter {
namespace {

// Copies in one direction.
struct CopyTotals {
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;
  std::uint64_t pageable_bytes = 0;

  CopyTotals& Add(const Copy& copy) {
    ++operations;
    bytes += copy.bytes;
    const bool with_gpu = copy.to.on_device || copy.from.on_device;
    if (with_gpu && (copy.to.pageable || copy.from.pageable)) pageable_bytes += copy.bytes;
    return *this;
  }
};

Account AccountOf(Direction direction, const CopyTotals& totals, CUstream stream) {
  const Context context = ContextOf(stream);
  const Work work = DescribeCopies(direction, totals.operations, totals.bytes, context, false);
  return {static_cast<std::uint16_t>(work.shape), context.gpu, true};
}

void CountCopies(Counters& counters, Account account, Direction direction,
                 const CopyTotals& totals) {
  CopyCounters& copies = counters.copies[account.counter][static_cast<size_t>(direction)];
  copies.operations.Add(totals.operations);
  copies.bytes.Add(totals.bytes);
  copies.pageable_bytes.Add(totals.pageable_bytes);
  counters.copy_calls.Add(1);
  CountLaunch(counters, account);
}

// `waited_ns` is the time in the call, if that has waited for the copy.
void Count(const Call& call, Direction direction, const CopyTotals& totals, CUstream stream,
           std::uint64_t waited_ns = 0) {
  if (totals.bytes == 0) return;
  const Account account = AccountOf(direction, totals, stream);
  if (waited_ns > 0 && direction == Direction::kDeviceToHost)
    process->blocking_downloads.Add(account.shape, waited_ns);
  CountCopies(call.counters(), account, direction, totals);
}

// As PyTorch's `item` is, in each step or for each token.
bool IsValueDownload(const Copy& copy) {
  return copy.direction() == Direction::kDeviceToHost && !copy.to.pageable &&
         copy.bytes < HostExchanges::kSmallestBytes;
}

template <typename... Arguments>
CUresult Transfer(const Call& call, const Copy& copy, Arguments... arguments) {
  CUstream stream = TrailingStream(call, arguments...);
  // The blocking forms return at once between devices, and the asynchronous ones wait for the
  // stream when they write to pageable memory or stay on the host.
  const Direction direction = copy.direction();
  const bool on_device = copy.to.on_device && copy.from.on_device;
  const bool waits = kHasStream<Arguments...>
                         ? copy.to.pageable || direction == Direction::kHostToHost
                         : !on_device;
  // The driver puts a small upload into the command itself, and copies within a GPU by a kernel.
  constexpr std::uint64_t kLargestInlineUpload = 16 << 10;
  const bool blocks = waits || (copy.from.pageable && copy.bytes > kLargestInlineUpload);
  const bool like_kernel =
      direction == Direction::kDeviceToDevice ||
      (direction == Direction::kHostToDevice && copy.bytes <= kLargestInlineUpload);
  const LaunchSample::Kind kind = blocks        ? LaunchSample::Kind::kBlocking
                                  : like_kernel ? LaunchSample::Kind::kKernel
                                                : LaunchSample::Kind::kCopyEngine;
  if (waits) BeforeWait(call, true);

  const auto shape_in = [&](Context context) -> std::optional<ShapeId> {
    if (copy.bytes == 0) return std::nullopt;
    return DescribeCopies(direction, 1, copy.bytes, context, false).shape;
  };
  const std::uint64_t waited = call.counters().wait_ns.Get();
  const CUresult result = Submit(
      call, stream, kind, shape_in,
      [&] {
        if (waits) return call.Waiting(arguments...);
        const bool quick = direction == Direction::kDeviceToDevice || IsValueDownload(copy);
        return quick ? call.Sampled(arguments...) : call.Timed(arguments...);
      },
      copy.bytes);
  return OnSuccess(result, [&] {
    if (IsCapturing(stream)) return;
    Count(call, direction, CopyTotals().Add(copy), stream, call.counters().wait_ns.Get() - waited);
  });
}

// PyTorch names each worker before it takes any work, so one look is enough.
bool IsWorkerOfGloo() {
  thread_local const bool is_worker = [] {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    return std::string_view(name.data()) == "pt_gloo_runloop";
  }();
  return is_worker;
}

HostExchanges::Thread Uploader(const Counters& thread) {
  const auto launches_kernels = [](const Counters& block) {
    return block.launches.Get() > block.copy_calls.Get();
  };
  bool only_helps = false;
  if (!launches_kernels(thread))
    process->counters.ForEach(
        [&](const Counters& other) { only_helps |= launches_kernels(other); });
  return {&thread, thread.launches.Get(), static_cast<Nanos>(thread.waited_until.Get()),
          IsWorkerOfGloo(), only_helps};
}

Side SideOf(CUdeviceptr address) { return Side::At(address); }
Side SideOf(const void* address) { return Side::Host(address); }

template <typename To, typename From, typename... Rest>
CUresult TransferLinear(const Call& call, const Copy& copy, To to, From from, Rest... rest) {
  const size_t bytes = copy.bytes;
  const bool with_pinned = copy.to.on_device != copy.from.on_device && !copy.to.pageable &&
                           !copy.from.pageable && bytes >= HostExchanges::kSmallestBytes;
  // Before the call, which may be a wait itself.
  Guarded([&] {
    if (!with_pinned) return;
    const Counters& thread = call.counters();
    if (copy.to.on_device) {
      process->host_exchanges.Upload(Uploader(thread), {AddressOf(from), AddressOf(to), bytes},
                                     SteadyNow());
    } else {
      process->host_exchanges.Download({&thread, thread.launches.Get()},
                                       {AddressOf(to), AddressOf(from), bytes}, SteadyNow());
    }
  });
  return Transfer(call, copy, to, from, bytes, rest...);
}

template <typename To, typename From, typename... Rest>
CUresult Linear(To to, From from, size_t bytes, Rest... rest) {
  const Call call;
  return TransferLinear(call, {SideOf(to), SideOf(from), bytes}, to, from, rest...);
}

// For ShortPath, which takes copies between two fixed blocks of one GPU's memory, and downloads of
// one value from such a block to fixed pinned memory. Only the driver can tell what lies at other
// addresses, and asking it costs more than all the rest of a hook.
template <Direction kDirection>
struct FixedCopy {
  // PyTorch takes GPU memory in multiples of this. An address has at most 52 bits.
  static constexpr int kBlockBits = 21;

  static Signature SignatureOf(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return {to >> kBlockBits << 32 ^ from >> kBlockBits, bytes, stream};
  }
  static Signature SignatureOf(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return {KeyOf(to) * 0x9E3779B97F4A7C15 + (from >> kBlockBits), bytes, stream};
  }

  static bool IsFixed(CUdeviceptr address, size_t /*bytes*/) {
    return process->memory.IsFixed(address >> kBlockBits << kBlockBits, 1 << kBlockBits);
  }
  static bool IsFixed(void* address, size_t bytes) {
    return process->memory.IsFixed(KeyOf(address), bytes);
  }

  static void Count(Counters& counters, Account account, std::uint64_t bytes) {
    CountCopies(counters, account, kDirection, {1, bytes, 0});
  }

  template <typename To>
  [[gnu::noinline]] static CUresult LongPath(const Call& call, To to, CUdeviceptr from,
                                             size_t bytes, CUstream stream) {
    const ShortPathCandidate candidate(call);
    const Copy copy{SideOf(to), SideOf(from), bytes};
    return OnSuccess(TransferLinear(call, copy, to, from, stream), [&] {
      const bool of_kind = kDirection == Direction::kDeviceToHost ? IsValueDownload(copy)
                                                                  : copy.direction() == kDirection;
      if (bytes == 0 || !of_kind || !IsFixed(to, bytes) || !IsFixed(from, bytes) ||
          IsCapturing(call.Stream(stream))) {
        return;
      }
      const Account account = AccountOf(kDirection, {1, bytes, 0}, call.Stream(stream));
      if (candidate.Qualifies(account.shape))
        candidate.Remember(SignatureOf(to, from, bytes, stream), ContextKeyOf(stream), account);
    });
  }
};

using CopyInGpu = FixedCopy<Direction::kDeviceToDevice>;
using ValueDownload = FixedCopy<Direction::kDeviceToHost>;

template <typename From, typename... Stream>
CUresult ToArray(CUarray to, size_t offset, From from, size_t bytes, Stream... stream) {
  const Call call;
  return Transfer(call, {Side::Array(), SideOf(from), bytes}, to, offset, from, bytes, stream...);
}

template <typename To, typename... Stream>
CUresult FromArray(To to, CUarray from, size_t offset, size_t bytes, Stream... stream) {
  const Call call;
  return Transfer(call, {SideOf(to), Side::Array(), bytes}, to, from, offset, bytes, stream...);
}

CUresult BetweenArrays(CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                       size_t bytes) {
  return Transfer(Call(), {Side::Array(), Side::Array(), bytes}, to, to_offset, from, from_offset,
                  bytes);
}

template <typename... Stream>
CUresult Peer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
              size_t bytes, Stream... stream) {
  const Call call;
  return Transfer(call, {Side::At(to), Side::At(from), bytes}, to, to_context, from, from_context,
                  bytes, stream...);
}

template <typename Parameters, typename... Stream>
CUresult Strided(const Parameters* parameters, Stream... stream) {
  const Call call;
  if (parameters == nullptr) return call.Timed(parameters, stream...);
  Copy copy = Copy::Of(*parameters);
  if constexpr (requires { parameters->dstContext; }) {
    if (!copy.to.gpu) copy.to.gpu = Side::In(parameters->dstContext).gpu;
    if (!copy.from.gpu) copy.from.gpu = Side::In(parameters->srcContext).gpu;
  }
  return Transfer(call, copy, parameters, stream...);
}

// A batch counts as one piece of work for each direction. It is timed only if it has just one.
template <typename CopyAt, typename... Arguments>
CUresult TransferBatch(size_t count, CopyAt copy_at, Arguments... arguments) {
  const Call call;
  CUstream stream = TrailingStream(call, arguments...);
  std::array<CopyTotals, kDirections> totals{};
  bool pageable = false;
  for (size_t at = 0; at < count; ++at) {
    const Copy copy = copy_at(at);
    totals[static_cast<size_t>(copy.direction())].Add(copy);
    pageable |= copy.to.pageable || copy.from.pageable;
  }
  const auto shape_in = [&](Context context) -> std::optional<ShapeId> {
    const auto way = std::ranges::find(totals, count, &CopyTotals::operations) - totals.begin();
    if (count == 0 || way == kDirections) return std::nullopt;
    return DescribeCopies(Direction(way), count, totals[way].bytes, context, false).shape;
  };
  const CUresult result = Submit(
      call, stream, pageable ? LaunchSample::Kind::kBlocking : LaunchSample::Kind::kCopyEngine,
      shape_in, [&] { return call.Timed(arguments...); });
  return OnSuccess(result, [&] {
    if (IsCapturing(stream)) return;
    for (size_t way = 0; way < kDirections; ++way) {
      Count(call, Direction(way), totals[way], stream);
    }
  });
}

template <typename... Rest>
CUresult Batch(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count, Rest... rest) {
  const auto copy_at = [&](size_t at) {
    return Copy{Side::At(to[at]), Side::At(from[at]), sizes[at]};
  };
  const bool readable = to != nullptr && from != nullptr && sizes != nullptr;
  return TransferBatch(readable ? count : 0, copy_at, to, from, sizes, count, rest...);
}

// The extent is in elements: bytes between pointers, else those of the array.
Copy DescribeOperation(const CUDA_MEMCPY3D_BATCH_OP& operation) {
  std::uint64_t element_bytes = 1;
  const auto side = [&](const CUmemcpy3DOperand& operand) {
    if (operand.type == CU_MEMCPY_OPERAND_TYPE_POINTER) return Side::At(operand.op.ptr.ptr);
    CUDA_ARRAY3D_DESCRIPTOR array{};
    process->driver.array3DGetDescriptor(&array, operand.op.array.array);
    element_bytes = ElementBytes(array.Format, array.NumChannels);
    return Side::Array();
  };
  const CUextent3D& extent = operation.extent;
  return {side(operation.dst), side(operation.src),
          extent.width * extent.height * extent.depth * element_bytes};
}

template <typename... Rest>
CUresult Batch3D(size_t count, CUDA_MEMCPY3D_BATCH_OP* operations, Rest... rest) {
  const auto copy_at = [&](size_t at) { return DescribeOperation(operations[at]); };
  return TransferBatch(operations != nullptr ? count : 0, copy_at, count, operations, rest...);
}

CUresult Single3D(CUDA_MEMCPY3D_BATCH_OP* operation, unsigned long long flags, CUstream stream) {
  const Call call;
  if (operation == nullptr) return call.Timed(operation, flags, stream);
  return Transfer(call, DescribeOperation(*operation), operation, flags, stream);
}

}  // namespace

std::span<const Hook> CopyHooks() {
  static const std::array kHooks = {
      HOOK(cuMemcpy, , 4000, Linear),
      HOOK(cuMemcpyAsync, , 4000, ShortPath<CopyInGpu>::Take),
      HOOK(cuMemcpyHtoD, _v2, 3020, Linear),
      HOOK(cuMemcpyHtoDAsync, _v2, 3020, Linear),
      HOOK(cuMemcpyDtoH, _v2, 3020, Linear),
      HOOK(cuMemcpyDtoHAsync, _v2, 3020, ShortPath<ValueDownload>::Take),
      HOOK(cuMemcpyDtoD, _v2, 3020, Linear),
      HOOK(cuMemcpyDtoDAsync, _v2, 3020, ShortPath<CopyInGpu>::Take),
      HOOK(cuMemcpyDtoA, _v2, 3020, ToArray),
      HOOK(cuMemcpyHtoA, _v2, 3020, ToArray),
      HOOK(cuMemcpyHtoAAsync, _v2, 3020, ToArray),
      HOOK(cuMemcpyAtoD, _v2, 3020, FromArray),
      HOOK(cuMemcpyAtoH, _v2, 3020, FromArray),
      HOOK(cuMemcpyAtoHAsync, _v2, 3020, FromArray),
      HOOK(cuMemcpyAtoA, _v2, 3020, BetweenArrays),
      HOOK(cuMemcpyPeer, , 4000, Peer),
      HOOK(cuMemcpyPeerAsync, , 4000, Peer),
      HOOK(cuMemcpy2D, _v2, 3020, Strided),
      HOOK(cuMemcpy2DUnaligned, _v2, 3020, Strided),
      HOOK(cuMemcpy2DAsync, _v2, 3020, Strided),
      HOOK(cuMemcpy3D, _v2, 3020, Strided),
      HOOK(cuMemcpy3DAsync, _v2, 3020, Strided),
      HOOK(cuMemcpy3DPeer, , 4000, Strided),
      HOOK(cuMemcpy3DPeerAsync, , 4000, Strided),
      HOOK(cuMemcpyBatchAsync, , 12080, Batch),
      HOOK(cuMemcpyBatchAsync, _v2, 13000, Batch),
      HOOK(cuMemcpy3DBatchAsync, , 12080, Batch3D),
      HOOK(cuMemcpy3DBatchAsync, _v2, 13000, Batch3D),
      // CUDA 13.0's headers lack these.
      Hook{"cuMemcpyWithAttributesAsync", 13020,
           reinterpret_cast<void*>(
               &Linear<CUdeviceptr, CUdeviceptr, CUmemcpyAttributes*, CUstream>)},
      Hook{"cuMemcpy3DWithAttributesAsync", 13020, reinterpret_cast<void*>(&Single3D)},
  };
  return kHooks;
}

}  // namespace cupti_exporter
