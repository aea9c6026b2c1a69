// How CUPTI's profiler functions are called. Each takes one struct that begins with its size.
#pragma once

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>

// CUPTI_CALL(library, cuptiPmSamplingStart, &parameters), with a dlopen handle.
#define CUPTI_CALL(library, function, parameters) CUPTI_FUNCTION(library, function)(parameters)
#define CUPTI_FUNCTION(library, function) \
  reinterpret_cast<decltype(&(function))>(FindInCupti(library, #function))

// A zeroed struct. Its size ends at the last field that CUPTI 12.6 has, whatever the headers add.
#define CUPTI_PARAMETERS(Type, name, last_field) \
  Type name{};                                   \
  (name).structSize = offsetof(Type, last_field) + sizeof(decltype(Type::last_field))

namespace cupti_exporter {

// Throws Unavailable if this CUPTI is too old to have it.
void* FindInCupti(void* library, const char* symbol);

// Throws Unavailable, with the remedy, unless the result is success. `action` is "start sampling".
void RequireOfCupti(CUptiResult result, const char* action);

}  // namespace cupti_exporter
