#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <vector>

namespace cupti_exporter {

// The function of that name at that ABI version, or null.
void* AskForAddress(PFN_cuGetProcAddress_v12000 source, const char* name, int version,
                    cuuint64_t flags);

// The driver functions that the shim calls for itself. They bypass the hooks, so they show in no
// count. One that the driver lacks returns
// CUDA_ERROR_NOT_SUPPORTED.
struct Driver {
  explicit Driver(PFN_cuGetProcAddress_v12000 get_proc_address);

  PFN_cuGetProcAddress_v12000 getProcAddress;
  PFN_cuDriverGetVersion_v2020 driverGetVersion;
  PFN_cuGetErrorName_v6000 getErrorName;
  PFN_cuDeviceGetName_v2000 deviceGetName;
  PFN_cuDeviceGetAttribute_v2000 deviceGetAttribute;
  PFN_cuDeviceGetUuid_v11040 deviceGetUuid;      // Of the whole GPU.
  PFN_cuDeviceGetUuid_v11040 deviceGetPartUuid;  // Of the MIG instance, if the device is one.
  PFN_cuDevicePrimaryCtxGetState_v7000 primaryCtxGetState;
  PFN_cuDevicePrimaryCtxRetain_v7000 primaryCtxRetain;
  PFN_cuDevicePrimaryCtxRelease_v11000 primaryCtxRelease;
  PFN_cuCtxGetCurrent_v4000 ctxGetCurrent;
  PFN_cuCtxGetDevice_v2000 ctxGetDevice;
  PFN_cuCtxFromGreenCtx_v12040 ctxFromGreenCtx;
  PFN_cuStreamGetCtx_v9020 streamGetCtx;
  PFN_cuStreamIsCapturing_v10000 streamIsCapturing;
  PFN_cuStreamGetCaptureInfo_v10010 streamGetCaptureInfo;
  PFN_cuThreadExchangeStreamCaptureMode_v10010 threadExchangeStreamCaptureMode;
  PFN_cuFuncGetName_v12030 funcGetName;
  PFN_cuKernelGetName_v12030 kernelGetName;
  PFN_cuFuncGetAttribute_v2020 funcGetAttribute;
  PFN_cuKernelGetAttribute_v12000 kernelGetAttribute;
  PFN_cuPointerGetAttributes_v7000 pointerGetAttributes;
  PFN_cuArray3DGetDescriptor_v3020 array3DGetDescriptor;
  PFN_cuGraphGetNodes_v10000 graphGetNodes;
  PFN_cuGraphNodeGetType_v10000 graphNodeGetType;
  PFN_cuGraphKernelNodeGetParams_v12000 graphKernelNodeGetParams;
  PFN_cuGraphMemcpyNodeGetParams_v10000 graphMemcpyNodeGetParams;
  PFN_cuGraphChildGraphNodeGetGraph_v10000 graphChildGraphNodeGetGraph;
  PFN_cuGraphGetEdges_v12030 graphGetEdges;
  PFN_cuGraphClone_v10000 graphClone;
  PFN_cuGraphNodeFindInClone_v10000 graphNodeFindInClone;
  PFN_cuGraphAddDependencies_v12030 graphAddDependencies;
  PFN_cuGraphRemoveDependencies_v12030 graphRemoveDependencies;
  PFN_cuGraphAddEventRecordNode_v11010 graphAddEventRecordNode;
  PFN_cuGraphInstantiateWithFlags_v11040 graphInstantiateWithFlags;
  PFN_cuGraphExecDestroy_v10000 graphExecDestroy;
  PFN_cuGraphDestroy_v10000 graphDestroy;
  PFN_cuCtxPushCurrent_v4000 ctxPushCurrent;
  PFN_cuCtxPopCurrent_v4000 ctxPopCurrent;
  PFN_cuStreamCreate_v2000 streamCreate;
  PFN_cuEventCreate_v2000 eventCreate;
  PFN_cuEventRecord_v2000 eventRecord;
  PFN_cuEventQuery_v2000 eventQuery;
  PFN_cuEventElapsedTime_v2000 eventElapsedTime;
  PFN_cuEventDestroy_v4000 eventDestroy;
  PFN_cuMemGetInfo_v3020 memGetInfo;
  PFN_cuMemPoolGetAttribute_v11020 memPoolGetAttribute;
  PFN_cuDeviceGetGraphMemAttribute_v11040 deviceGetGraphMemAttribute;

  int version = 0;  // 13000 for CUDA 13.0.
};

// In this scope, calls that a capture forbids to other threads neither fail nor invalidate it.
class CaptureUndisturbed {
 public:
  explicit CaptureUndisturbed(const Driver& driver) : driver_(driver) {
    driver_.threadExchangeStreamCaptureMode(&mode_);
  }
  CaptureUndisturbed(const CaptureUndisturbed&) = delete;
  CaptureUndisturbed& operator=(const CaptureUndisturbed&) = delete;
  ~CaptureUndisturbed() { driver_.threadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

class ContextPushed {
 public:
  ContextPushed(const Driver& driver, CUcontext context)
      : driver_(driver), pushed_(driver.ctxPushCurrent(context) == CUDA_SUCCESS) {}
  ContextPushed(const ContextPushed&) = delete;
  ContextPushed& operator=(const ContextPushed&) = delete;
  ~ContextPushed() {
    if (CUcontext popped = nullptr; pushed_) driver_.ctxPopCurrent(&popped);
  }

 private:
  const Driver& driver_;
  bool pushed_;
};

inline bool DriverSaysCapturing(const Driver& driver, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver.streamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::vector<CUgraphNode> NodesOf(const Driver& driver, CUgraph graph);  // None if it cannot tell.
CUgraph ChildOf(const Driver& driver, CUgraphNode node);  // Null unless it holds a child graph.

}  // namespace cupti_exporter
