#include "tests/integration/standin/entry_points.h"

#include <algorithm>

// ONE(name, version, suffix) is one symbol; TWO adds its per-thread-stream twin.
#define ENTRY_POINTS(ONE, TWO)                      \
  ONE(cuInit, 2000, )                               \
  ONE(cuDriverGetVersion, 2020, )                   \
  ONE(cuGetErrorName, 6000, )                       \
  ONE(cuGetProcAddress, 11030, )                    \
  ONE(cuGetProcAddress, 12000, _v2)                 \
  ONE(cuDeviceGet, 2000, )                          \
  ONE(cuDeviceGetCount, 2000, )                     \
  ONE(cuDeviceGetAttribute, 2000, )                 \
  ONE(cuDeviceGetName, 2000, )                      \
  ONE(cuDeviceGetUuid, 9020, )                      \
  ONE(cuDeviceGetUuid, 11040, _v2)                  \
  ONE(cuDevicePrimaryCtxRetain, 7000, )             \
  ONE(cuDevicePrimaryCtxRelease, 11000, _v2)        \
  ONE(cuDevicePrimaryCtxReset, 11000, _v2)          \
  ONE(cuDevicePrimaryCtxGetState, 7000, )           \
  ONE(cuCtxCreate, 3020, _v2)                       \
  ONE(cuCtxCreate, 11040, _v3)                      \
  ONE(cuCtxCreate, 12050, _v4)                      \
  ONE(cuCtxDestroy, 4000, _v2)                      \
  ONE(cuCtxDetach, 2000, )                          \
  ONE(cuCtxGetCurrent, 4000, )                      \
  ONE(cuCtxSetCurrent, 4000, )                      \
  ONE(cuCtxPushCurrent, 4000, _v2)                  \
  ONE(cuCtxPopCurrent, 4000, _v2)                   \
  ONE(cuCtxGetDevice, 2000, )                       \
  ONE(cuCtxGetDevice, 13000, _v2)                   \
  ONE(cuCtxSynchronize, 2000, )                     \
  ONE(cuCtxSynchronize, 13000, _v2)                 \
  ONE(cuGreenCtxCreate, 12040, )                    \
  ONE(cuGreenCtxDestroy, 12040, )                   \
  ONE(cuGreenCtxStreamCreate, 12050, )              \
  ONE(cuCtxFromGreenCtx, 12040, )                   \
  ONE(cuModuleLoadData, 2000, )                     \
  ONE(cuModuleUnload, 2000, )                       \
  ONE(cuModuleGetFunction, 2000, )                  \
  ONE(cuLibraryLoadData, 12000, )                   \
  ONE(cuLibraryGetKernel, 12000, )                  \
  ONE(cuKernelGetFunction, 12000, )                 \
  ONE(cuFuncGetName, 12030, )                       \
  ONE(cuKernelGetName, 12030, )                     \
  ONE(cuFuncGetAttribute, 2020, )                   \
  ONE(cuKernelGetAttribute, 12000, )                \
  ONE(cuStreamCreate, 2000, )                       \
  ONE(cuStreamDestroy, 4000, _v2)                   \
  ONE(cuEventCreate, 2000, )                        \
  ONE(cuEventDestroy, 4000, _v2)                    \
  ONE(cuEventQuery, 2000, )                         \
  ONE(cuEventElapsedTime, 2000, )                   \
  ONE(cuEventSynchronize, 2000, )                   \
  TWO(cuEventRecord, 2000, , _ptsz)                 \
  TWO(cuStreamWaitValue32, 11070, _v2, _ptsz)       \
  TWO(cuStreamWriteValue32, 11070, _v2, _ptsz)      \
  TWO(cuStreamWaitEvent, 3020, , _ptsz)             \
  TWO(cuStreamGetCtx, 9020, , _ptsz)                \
  TWO(cuStreamGetCtx, 12050, _v2, _ptsz)            \
  TWO(cuStreamQuery, 2000, , _ptsz)                 \
  TWO(cuStreamSynchronize, 2000, , _ptsz)           \
  TWO(cuStreamBeginCapture, 10010, _v2, _ptsz)      \
  TWO(cuStreamEndCapture, 10000, , _ptsz)           \
  TWO(cuStreamIsCapturing, 10000, , _ptsz)          \
  ONE(cuStreamGetCaptureInfo, 10010, )              \
  ONE(cuThreadExchangeStreamCaptureMode, 10010, )   \
  TWO(cuLaunchKernel, 4000, , _ptsz)                \
  TWO(cuLaunchKernelEx, 11060, , _ptsz)             \
  TWO(cuLaunchCooperativeKernel, 9000, , _ptsz)     \
  TWO(cuLaunchHostFunc, 10000, , _ptsz)             \
  TWO(cuGraphLaunch, 10000, , _ptsz)                \
  ONE(cuGraphCreate, 10000, )                       \
  ONE(cuGraphClone, 10000, )                        \
  ONE(cuGraphDestroy, 10000, )                      \
  ONE(cuGraphAddChildGraphNode, 10000, )            \
  ONE(cuGraphInstantiateWithFlags, 11040, )         \
  TWO(cuGraphInstantiateWithParams, 12000, , _ptsz) \
  ONE(cuGraphExecUpdate, 12000, _v2)                \
  ONE(cuGraphExecKernelNodeSetParams, 12000, _v2)   \
  ONE(cuGraphKernelNodeSetParams, 12000, _v2)       \
  ONE(cuGraphExecMemcpyNodeSetParams, 10020, )      \
  ONE(cuGraphExecChildGraphNodeSetParams, 11010, )  \
  ONE(cuGraphGetEdges, 12030, _v2)                  \
  ONE(cuGraphAddDependencies, 12030, _v2)           \
  ONE(cuGraphRemoveDependencies, 12030, _v2)        \
  ONE(cuGraphAddEventRecordNode, 11010, )           \
  ONE(cuGraphNodeFindInClone, 10000, )              \
  ONE(cuGraphExecHostNodeSetParams, 10020, )        \
  ONE(cuGraphNodeSetEnabled, 11060, )               \
  ONE(cuGraphExecDestroy, 10000, )                  \
  ONE(cuGraphGetNodes, 10000, )                     \
  ONE(cuGraphNodeGetType, 10000, )                  \
  ONE(cuGraphKernelNodeGetParams, 12000, _v2)       \
  ONE(cuGraphMemcpyNodeGetParams, 10000, )          \
  ONE(cuGraphChildGraphNodeGetGraph, 10000, )       \
  ONE(cuMemAlloc, 3020, _v2)                        \
  ONE(cuMemAllocPitch, 3020, _v2)                   \
  ONE(cuMemAllocManaged, 6000, )                    \
  ONE(cuMemFree, 3020, _v2)                         \
  ONE(cuMemAllocHost, 3020, _v2)                    \
  ONE(cuMemHostAlloc, 2020, )                       \
  ONE(cuMemFreeHost, 2000, )                        \
  ONE(cuMemHostRegister, 6050, _v2)                 \
  ONE(cuDeviceGetDefaultMemPool, 11020, )           \
  ONE(cuDeviceGetGraphMemAttribute, 11040, )        \
  ONE(cuDeviceGraphMemTrim, 11040, )                \
  ONE(cuMemPoolGetAttribute, 11020, )               \
  ONE(cuMemPoolSetAttribute, 11020, )               \
  ONE(cuMemPoolTrimTo, 11020, )                     \
  ONE(cuMemPoolDestroy, 11020, )                    \
  ONE(cuMemHostUnregister, 4000, )                  \
  ONE(cuMemPoolCreate, 11020, )                     \
  TWO(cuMemAllocAsync, 11020, , _ptsz)              \
  TWO(cuMemAllocFromPoolAsync, 11020, , _ptsz)      \
  TWO(cuMemFreeAsync, 11020, , _ptsz)               \
  ONE(cuMemAddressReserve, 10020, )                 \
  ONE(cuMemCreate, 10020, )                         \
  ONE(cuMemRetainAllocationHandle, 11000, )         \
  ONE(cuMemRelease, 10020, )                        \
  ONE(cuMemMap, 10020, )                            \
  ONE(cuMemUnmap, 10020, )                          \
  ONE(cuArray3DCreate, 3020, _v2)                   \
  ONE(cuArrayDestroy, 2000, )                       \
  ONE(cuPointerGetAttributes, 7000, )               \
  TWO(cuMemcpy, 4000, , _ptds)                      \
  TWO(cuMemcpyAsync, 4000, , _ptsz)                 \
  TWO(cuMemcpyHtoD, 3020, _v2, _ptds)               \
  TWO(cuMemcpyHtoDAsync, 3020, _v2, _ptsz)          \
  TWO(cuMemcpyDtoH, 3020, _v2, _ptds)               \
  TWO(cuMemcpyDtoHAsync, 3020, _v2, _ptsz)          \
  TWO(cuMemcpyDtoD, 3020, _v2, _ptds)               \
  TWO(cuMemcpyDtoDAsync, 3020, _v2, _ptsz)          \
  TWO(cuMemcpyHtoA, 3020, _v2, _ptds)               \
  TWO(cuMemcpyAtoH, 3020, _v2, _ptds)               \
  TWO(cuMemcpyDtoA, 3020, _v2, _ptds)               \
  TWO(cuMemcpyAtoD, 3020, _v2, _ptds)               \
  TWO(cuMemcpyAtoA, 3020, _v2, _ptds)               \
  TWO(cuMemcpy3DPeerAsync, 4000, , _ptsz)           \
  TWO(cuMemcpyPeer, 4000, , _ptds)                  \
  TWO(cuMemcpyPeerAsync, 4000, , _ptsz)             \
  TWO(cuMemcpy2D, 3020, _v2, _ptds)                 \
  TWO(cuMemcpy2DUnaligned, 3020, _v2, _ptds)        \
  TWO(cuMemcpy2DAsync, 3020, _v2, _ptsz)            \
  TWO(cuMemcpy3D, 3020, _v2, _ptds)                 \
  TWO(cuMemcpy3DAsync, 3020, _v2, _ptsz)            \
  TWO(cuMemcpyBatchAsync, 12080, , _ptsz)           \
  TWO(cuMemcpyBatchAsync, 13000, _v2, _ptsz)        \
  TWO(cuMemcpy3DBatchAsync, 13000, _v2, _ptsz)      \
  TWO(cuMemsetD8Async, 3020, , _ptsz)               \
  ONE(cuMemcpyWithAttributesAsync, 13020, )         \
  ONE(cuMemcpy3DWithAttributesAsync, 13020, )       \
  ONE(cuStreamBeginCaptureToCig, 13010, )           \
  ONE(cuStreamEndCaptureToCig, 13010, )             \
  ONE(cuLaunchKernel, 13090, _v9)                   \
  ONE(cuCtxDestroy, 13090, _v9)                     \
  ONE(cuFunctionOfTheFuture, 13000, )

// Only addresses are taken here, so the signatures do not matter.
#define DECLARE_ONE(name, version, suffix) extern "C" void name##suffix();
#define DECLARE_TWO(name, version, suffix, twin) \
  DECLARE_ONE(name, version, suffix) DECLARE_ONE(name, version, suffix##twin)
ENTRY_POINTS(DECLARE_ONE, DECLARE_TWO)

#define ROW(name, version, suffix) {#name, version, false, #name #suffix, name##suffix},
#define ROWS(name, version, suffix, twin)                                               \
  ROW(name, version, suffix){#name, std::max(version, 7000), true, #name #suffix #twin, \
                             name##suffix##twin},

namespace standin {

std::span<const EntryPoint> EntryPoints() {
  static const EntryPoint kRows[] = {ENTRY_POINTS(ROW, ROWS)};
  return kRows;
}

}  // namespace standin
