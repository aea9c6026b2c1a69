// What cuptiFinalize ends in the other parts of the stand-in CUPTI.
#pragma once

#include <cupti_activity.h>

namespace standin {

// False if another copy of CUPTI is attached to the driver.
bool Attach();

// Graphs that were instantiated while it was attached fault from now on.
void EndTracing();

// False if a GPU is being sampled.
bool EndProfiler();

}  // namespace standin
