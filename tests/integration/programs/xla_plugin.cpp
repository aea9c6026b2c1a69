// Bears the name of JAX's plugin, by which the shim knows XLA's graphs.
#include <cuda.h>

extern "C" CUresult xlaInstantiateGraph(CUgraphExec* exec, CUgraph graph) {
  // A tail call would leave no trace of this library.
  const volatile CUresult result = cuGraphInstantiateWithFlags(exec, graph, 0);
  return result;
}
