#include "preload/calls/driver.h"

namespace cupti_exporter {
namespace {

template <typename... Arguments>
void Bind(const Driver& driver, CUresult (*&function)(Arguments...), const char* name,
          int version) {
  function = reinterpret_cast<CUresult (*)(Arguments...)>(
      AskForAddress(driver.getProcAddress, name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM));
  if (function == nullptr) function = [](Arguments...) { return CUDA_ERROR_NOT_SUPPORTED; };
}

}  // namespace

Driver::Driver(PFN_cuGetProcAddress_v12000 get_proc_address) : getProcAddress(get_proc_address) {
  Bind(*this, driverGetVersion, "cuDriverGetVersion", 2020);
  Bind(*this, getErrorName, "cuGetErrorName", 6000);
  Bind(*this, deviceGetName, "cuDeviceGetName", 2000);
  Bind(*this, deviceGetAttribute, "cuDeviceGetAttribute", 2000);
  Bind(*this, deviceGetUuid, "cuDeviceGetUuid", 9020);
  Bind(*this, deviceGetPartUuid, "cuDeviceGetUuid", 11040);
  Bind(*this, primaryCtxGetState, "cuDevicePrimaryCtxGetState", 7000);
  Bind(*this, primaryCtxRetain, "cuDevicePrimaryCtxRetain", 7000);
  Bind(*this, primaryCtxRelease, "cuDevicePrimaryCtxRelease", 11000);
  Bind(*this, ctxGetCurrent, "cuCtxGetCurrent", 4000);
  Bind(*this, ctxGetDevice, "cuCtxGetDevice", 2000);
  Bind(*this, ctxFromGreenCtx, "cuCtxFromGreenCtx", 12040);
  Bind(*this, streamGetCtx, "cuStreamGetCtx", 9020);
  Bind(*this, streamIsCapturing, "cuStreamIsCapturing", 10000);
  Bind(*this, streamGetCaptureInfo, "cuStreamGetCaptureInfo", 10010);
  Bind(*this, threadExchangeStreamCaptureMode, "cuThreadExchangeStreamCaptureMode", 10010);
  Bind(*this, funcGetName, "cuFuncGetName", 12030);
  Bind(*this, kernelGetName, "cuKernelGetName", 12030);
  Bind(*this, funcGetAttribute, "cuFuncGetAttribute", 2020);
  Bind(*this, kernelGetAttribute, "cuKernelGetAttribute", 12000);
  Bind(*this, pointerGetAttributes, "cuPointerGetAttributes", 7000);
  Bind(*this, array3DGetDescriptor, "cuArray3DGetDescriptor", 3020);
  Bind(*this, graphGetNodes, "cuGraphGetNodes", 10000);
  Bind(*this, graphNodeGetType, "cuGraphNodeGetType", 10000);
  Bind(*this, graphKernelNodeGetParams, "cuGraphKernelNodeGetParams", 12000);
  Bind(*this, graphMemcpyNodeGetParams, "cuGraphMemcpyNodeGetParams", 10000);
  Bind(*this, graphChildGraphNodeGetGraph, "cuGraphChildGraphNodeGetGraph", 10000);
  Bind(*this, graphGetEdges, "cuGraphGetEdges", 12030);
  Bind(*this, graphClone, "cuGraphClone", 10000);
  Bind(*this, graphNodeFindInClone, "cuGraphNodeFindInClone", 10000);
  Bind(*this, graphAddDependencies, "cuGraphAddDependencies", 12030);
  Bind(*this, graphRemoveDependencies, "cuGraphRemoveDependencies", 12030);
  Bind(*this, graphAddEventRecordNode, "cuGraphAddEventRecordNode", 11010);
  Bind(*this, graphInstantiateWithFlags, "cuGraphInstantiateWithFlags", 11040);
  Bind(*this, graphExecDestroy, "cuGraphExecDestroy", 10000);
  Bind(*this, graphDestroy, "cuGraphDestroy", 10000);
  Bind(*this, ctxPushCurrent, "cuCtxPushCurrent", 4000);
  Bind(*this, ctxPopCurrent, "cuCtxPopCurrent", 4000);
  Bind(*this, streamCreate, "cuStreamCreate", 2000);
  Bind(*this, eventCreate, "cuEventCreate", 2000);
  Bind(*this, eventRecord, "cuEventRecord", 2000);
  Bind(*this, eventQuery, "cuEventQuery", 2000);
  Bind(*this, eventElapsedTime, "cuEventElapsedTime", 2000);
  Bind(*this, eventDestroy, "cuEventDestroy", 4000);
  Bind(*this, memGetInfo, "cuMemGetInfo", 3020);
  Bind(*this, memPoolGetAttribute, "cuMemPoolGetAttribute", 11020);
  Bind(*this, deviceGetGraphMemAttribute, "cuDeviceGetGraphMemAttribute", 11040);
  driverGetVersion(&version);
}

void* AskForAddress(PFN_cuGetProcAddress_v12000 source, const char* name, int version,
                    cuuint64_t flags) {
  void* function = nullptr;
  CUdriverProcAddressQueryResult status{};
  return source(name, &function, version, flags, &status) == CUDA_SUCCESS ? function : nullptr;
}

std::vector<CUgraphNode> NodesOf(const Driver& driver, CUgraph graph) {
  std::size_t count = 0;
  if (driver.graphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return {};
  std::vector<CUgraphNode> nodes(count);
  if (driver.graphGetNodes(graph, nodes.data(), &count) != CUDA_SUCCESS) return {};
  return nodes;
}

CUgraph ChildOf(const Driver& driver, CUgraphNode node) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  CUgraph child = nullptr;
  driver.graphNodeGetType(node, &type);
  if (type == CU_GRAPH_NODE_TYPE_GRAPH) driver.graphChildGraphNodeGetGraph(node, &child);
  return child;
}

}  // namespace cupti_exporter
