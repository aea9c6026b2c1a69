#include "device/pm_sampling.h"

#include <utility>

namespace cupti_exporter {
namespace {

// Cycles of the GPU's system clock: 60 to 120 ms. Turing and the A100 have no trigger by time.
constexpr std::uint64_t kCyclesInASample = 100'000'000;
constexpr std::size_t kHardwareBufferBytes = std::size_t{4} << 20;
constexpr std::uint32_t kSamplesAtOnce = 64;

// CUPTI dereferences null in every other call until this one has succeeded.
void StartProfiler(void* library) {
  FindInCupti(library, "cuptiPmSamplingEnable");  // An older CUPTI is not worth starting.
  CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, pPriv);
  RequireOfCupti(CUPTI_CALL(library, cuptiProfilerInitialize, &start), "start its profiler");
}

// A GPU may lack counters that its chip has, such as NVLink's in a virtual machine.
ChipCounters CountersOfGpu(void* library, int cuda_ordinal) {
  std::string chip = PmSampling::ChipOf(library, cuda_ordinal);
  constexpr const char* kAction = "tell which counters this GPU has";
  CUPTI_PARAMETERS(CUpti_PmSampling_GetCounterAvailability_Params, query,
                   pCounterAvailabilityImage);
  query.deviceIndex = cuda_ordinal;
  RequireOfCupti(CUPTI_CALL(library, cuptiPmSamplingGetCounterAvailability, &query), kAction);
  std::vector<std::uint8_t> available(query.counterAvailabilityImageSize);
  query.pCounterAvailabilityImage = available.data();
  RequireOfCupti(CUPTI_CALL(library, cuptiPmSamplingGetCounterAvailability, &query), kAction);
  return {library, std::move(chip), std::move(available)};
}

void RequireOfSample(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  throw BadSample("error", "CUPTI cannot read its samples (error " + std::to_string(result) + ')');
}

}  // namespace

std::string PmSampling::ChipOf(void* library, int cuda_ordinal) {
  StartProfiler(library);
  CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, query, pChipName);
  query.deviceIndex = cuda_ordinal;
  RequireOfCupti(CUPTI_CALL(library, cuptiDeviceGetChipName, &query), "name this GPU's chip");
  return query.pChipName;
}

void PmSampling::Release::operator()(CUpti_PmSampling_Object* sampler) const {
  CUPTI_PARAMETERS(CUpti_PmSampling_Stop_Params, stop, pPmSamplingObject);
  stop.pPmSamplingObject = sampler;
  stop_sampling(&stop);
  CUPTI_PARAMETERS(CUpti_PmSampling_Disable_Params, disable, pPmSamplingObject);
  disable.pPmSamplingObject = sampler;
  disable_sampling(&disable);
}

PmSampling::PmSampling(void* library, int cuda_ordinal, std::span<const std::string> extras)
    : library_(library),
      chip_(CountersOfGpu(library, cuda_ordinal)),
      plan_(StandardCounters(chip_)),
      sampler_(nullptr, {CUPTI_FUNCTION(library, cuptiPmSamplingStop),
                         CUPTI_FUNCTION(library, cuptiPmSamplingDisable)}) {
  if (std::optional<CounterPlan> whole = WithExtras(chip_, plan_, extras)) {
    plan_ = *std::move(whole);
  } else {
    extras_refused_.emplace(
        "bad_counters",
        "hardware.counters has a name that this GPU lacks, or needs two passes; "
        "run `cupti-exporter check-config --chip " +
            chip_.chip() + " FILE`");
  }
  if (plan_.counters.empty()) {
    throw Unavailable("not_supported", "CUPTI has none of the counters for " + chip_.chip());
  }
  names_ = plan_.names();

  CUPTI_PARAMETERS(CUpti_PmSampling_Enable_Params, enable, pPmSamplingObject);
  enable.deviceIndex = cuda_ordinal;
  RequireOfCupti(CUPTI_CALL(library_, cuptiPmSamplingEnable, &enable), "enable sampling");
  sampler_.reset(enable.pPmSamplingObject);
  Start();
}

void PmSampling::Start() {
  constexpr const char* kAction = "start sampling";
  CUPTI_PARAMETERS(CUpti_PmSampling_SetConfig_Params, config, triggerMode);
  config.pPmSamplingObject = sampler_.get();
  config.configSize = plan_.image.size();
  config.pConfig = plan_.image.data();
  config.hardwareBufferSize = kHardwareBufferBytes;
  config.samplingInterval = kCyclesInASample;
  config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
  RequireOfCupti(CUPTI_CALL(library_, cuptiPmSamplingSetConfig, &config), kAction);

  std::vector<const char*> names = PointersTo(names_);
  CUPTI_PARAMETERS(CUpti_PmSampling_GetCounterDataSize_Params, size, counterDataSize);
  size.pPmSamplingObject = sampler_.get();
  size.pMetricNames = names.data();
  size.numMetrics = names.size();
  size.maxSamples = kSamplesAtOnce;
  RequireOfCupti(CUPTI_CALL(library_, cuptiPmSamplingGetCounterDataSize, &size), kAction);
  samples_.resize(size.counterDataSize);
  RequireOfCupti(ClearSamples(), kAction);

  CUPTI_PARAMETERS(CUpti_PmSampling_Start_Params, start, pPmSamplingObject);
  start.pPmSamplingObject = sampler_.get();
  RequireOfCupti(CUPTI_CALL(library_, cuptiPmSamplingStart, &start), kAction);
}

CUptiResult PmSampling::ClearSamples() {
  CUPTI_PARAMETERS(CUpti_PmSampling_CounterDataImage_Initialize_Params, clear, pCounterData);
  clear.pPmSamplingObject = sampler_.get();
  clear.counterDataSize = samples_.size();
  clear.pCounterData = samples_.data();
  return CUPTI_CALL(library_, cuptiPmSamplingCounterDataImageInitialize, &clear);
}

std::optional<Readings> PmSampling::Read() {
  CUPTI_PARAMETERS(CUpti_PmSampling_DecodeData_Params, decode, overflow);
  decode.pPmSamplingObject = sampler_.get();
  decode.pCounterDataImage = samples_.data();
  decode.counterDataImageSize = samples_.size();
  const CUptiResult result = CUPTI_CALL(library_, cuptiPmSamplingDecodeData, &decode);
  // An image fills only when this process was stopped, and its last sample may be cut short.
  if (decode.overflow != 0 || result == CUPTI_ERROR_OUT_OF_MEMORY ||
      decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL) {
    throw BadSample("overflow", "the buffer of hardware samples overflowed");
  }
  RequireOfSample(result);
  CounterSums sums(plan_.counters);
  AddSamples(sums);
  RequireOfSample(ClearSamples());
  return sums.ToReadings();
}

void PmSampling::AddSamples(CounterSums& sums) {
  CUPTI_PARAMETERS(CUpti_PmSampling_GetCounterDataInfo_Params, held, numCompletedSamples);
  held.pCounterDataImage = samples_.data();
  held.counterDataImageSize = samples_.size();
  RequireOfSample(CUPTI_CALL(library_, cuptiPmSamplingGetCounterDataInfo, &held));

  std::vector<const char*> names = PointersTo(names_);
  std::vector<double> values(names.size());
  for (std::size_t at = 0; at < held.numCompletedSamples; ++at) {
    // Its times reach back to before the counters were running.
    if (std::exchange(first_sample_, false)) continue;
    CUPTI_PARAMETERS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, times, endTimestamp);
    times.pPmSamplingObject = sampler_.get();
    times.pCounterDataImage = samples_.data();
    times.counterDataImageSize = samples_.size();
    times.sampleIndex = at;
    RequireOfSample(CUPTI_CALL(library_, cuptiPmSamplingCounterDataGetSampleInfo, &times));
    if (!chip_.Evaluate(samples_, at, names, values)) RequireOfSample(CUPTI_ERROR_UNKNOWN);
    const auto nanoseconds = static_cast<std::int64_t>(times.endTimestamp - times.startTimestamp);
    sums.Add(static_cast<double>(nanoseconds) / 1e9, values);
  }
}

}  // namespace cupti_exporter
