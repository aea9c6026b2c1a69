"""Fleet: who uses the GPUs, how well, and which are ill. It needs the recording rules."""
from .board import FLEET, TRAINING, Band, annotation, dashboard, link
from .panels import SHARE, About, Json, Query, graph, stat, table, verdict
from .promql import NODES, first_of, when

_RULES = "the recording rules are not loaded."
_NO_DEVICES = "No GPU is sampled (see Sources), or " + _RULES
_NO_PROCESSES = "No process runs with the shim, or " + _RULES
_NONE = "None. Or no GPU is sampled, or " + _RULES
_NO_TIME = "No GPU time: nothing ran, or tracing is off, as in light mode. See Sources."
_GPU = {"instance": "Instance", "gpu": "GPU"}
_TO_JOB = {"workload": link("This workload", TRAINING, "workload")}

_GPUS = NODES("instance_name:cuda_gpus:count")
_HELD = NODES("instance:cuda_gpus_held:count")
_HELD_BY = NODES("instance_workload:cuda_gpus_held:count")
_IDLE = NODES("gpu_workload:cuda_idle_memory_bytes:sum")
_POWER = NODES("instance:cuda_device_power_watts:sum")
_XID = "cuda_device_xid_errors_total"


def _nominal(by: str = "") -> str:
    total, count = (NODES(f"instance:cuda_device_utilization_ratio:{operation}")
                    for operation in ("sum", "count"))
    return f"sum by ({by}) ({total}) / sum by ({by}) ({count})"


def _activity(unit: str, by: str = "") -> str:
    active, counted = (NODES(f"instance:cuda_device_{name}_seconds:rate5m")
                       for name in (f"{unit}_active", "counted"))
    return f"sum by ({by}) ({active}) / (sum by ({by}) ({counted}) > 0)"


def _figures() -> Band:
    def figure(title: str, description: str, unit: str, expr: str, warn: bool = False) -> Json:
        return stat(About(title, description, "No reading"), unit, Query(expr),
                    limits={1: "orange"} if warn else None)

    loaded = first_of(when(NODES("instance:cupti_exporter_build_info:count"), 0),
                      when(NODES("cupti_exporter_build_info"), 1))
    return 3, [
        (3, figure("GPUs", "GPUs that are sampled. Idle ones need `serve --devices`.", "none",
                   f"sum({_GPUS})")),
        (3, figure("Held", "GPUs on which a process holds memory.", "none",
                   f"sum({_HELD}) or 0 * sum({_GPUS})")),
        (3, figure("Held but idle", "GPUs held for 10 minutes at under 2% utilisation.", "none",
                   f"count(group by (gpu_uuid) ({_IDLE})) or 0 * sum({_GPUS})", warn=True)),
        (3, figure("nvidia-smi says", "Mean nominal utilisation.", SHARE, _nominal())),
        (3, figure("SMs active", "Mean real utilisation, where there are hardware counters.", SHARE,
                   _activity("sm"))),
        (3, figure("Xid errors", "In the time range. Faults, below, has the GPUs.", "none",
                   f"sum{NODES.events(_XID)} or 0 * group({NODES(_XID)})", warn=True)),
        (3, figure("Exporters down", "Targets whose last scrape failed.", "none",
                   f"sum(1 - {NODES('up')})", warn=True)),
        (3, verdict(About("Recording rules", "Most panels here need config/recording-rules.yaml "
                          "in Prometheus's rule_files.", "No exporter"), loaded,
                    [("Loaded", "green"), ("Not loaded", "red")]))]


def _use() -> Band:
    nodes = table(
        About("GPUs by node", "Each node's GPUs, and how well they are used. The least used comes "
              "first.", _NO_DEVICES), {"instance": "Instance", "name": "Model"},
        Query(f"sum by (instance, name) ({_GPUS})", "GPUs"),
        Query(f"sum by (instance) ({_HELD})", "Held"),
        Query(_nominal("instance"), "nvidia-smi", SHARE, "#9fa1a9"),
        Query(_activity("sm", "instance"), "SMs active", SHARE, "green"),
        Query(f"sum by (instance) ({_POWER})", "Power", "watt"),
        sort="SMs active", descending=False,
        widths={"Value #A": 60, "Value #B": 60, "Value #E": 90},
        links={"instance": link("This node", FLEET, "instance")})
    idle = table(
        About("GPUs held but idle", "Held for 10 minutes at under 2% utilisation: the 50 with the "
              "most memory held. A process without the shim has no workload.",
              _NONE), _GPU | {"workload": "Workload"},
        Query(f"topk(50, max by (instance, gpu, workload) ({_IDLE}))", "Memory", "bytes"),
        sort="Memory", links=_TO_JOB, widths={"gpu": 60, "Value": 110})
    return 9, [(15, nodes), (9, idle)]


def _utilisation() -> Json:
    return graph(
        About("Real against nominal utilisation", "nvidia-smi counts any kernel as 100%. SM and "
              "tensor activity say how much of the GPUs works.", _NO_DEVICES), SHARE,
        Query(_nominal(), "nvidia-smi", color="#9fa1a9"),
        Query(_activity("sm"), "SMs", color="green"),
        Query(_activity("tensor"), "Tensor cores", color="orange"), top=1)


def _workloads() -> Band:
    def total(name: str) -> str:
        counter = f"cuda_workload_gpu_attributed_{name}_total"
        return f"sum by (workload) ({NODES.in_range('increase', counter)})"

    # Without the offset, Prometheus 2 counts both ends of a range of whole minutes.
    hours = f"sum by (workload) (sum_over_time({_HELD_BY}[$__range:1m] offset -1ms)) / 60"
    largest = f"topk(50, {hours} or {total('seconds')} / 3600)"
    longest = f"topk(10, sum by (workload) (sum_over_time({_HELD_BY}[$__range] @ end())))"
    return 8, [
        (9, table(About("GPU-hours and energy by workload", "The 50 largest in the time range. "
                        "Held is counted each minute, and a shared GPU counts for each workload. "
                        "Busy time and energy are estimated shares, and need tracing.", _NO_TIME),
                  {"workload": "Workload"}, Query(f"topk(50, {hours})", "Hours held"),
                  Query(f"{total('seconds')} / 3600 and {largest}", "Hours busy"),
                  Query(f"{total('energy_joules')} / 3600 and {largest}", "Energy", "watth"),
                  sort="Hours held", links=_TO_JOB,
                  widths={"Value #A": 120, "Value #B": 110, "Value #C": 100})),
        (8, graph(About("GPUs held by workload", "The ten largest in the time range.",
                        _NO_PROCESSES), "none",
                  Query(f"sum by (workload) ({_HELD_BY}) and on (workload) {longest}",
                        "{{workload}}"), stacking="normal")),
        (7, _utilisation())]


def _errors() -> Band:
    def worst(expr: str, name: str) -> Query:
        return Query(f"topk(50, max by (instance, gpu) ({expr}) > 0)", name)

    def ecc(kind: str) -> str:
        rise = NODES.in_range("increase", "cuda_device_ecc_errors_total", f'kind="{kind}"')
        return f"round({rise})"

    quiet = "None in this time range, on the GPUs that report it. See Sources."
    failed = "group by (workload, error, process_id) " + NODES.events(
        "cuda_api_errors_total", 'fatal="true"')
    xids = table(
        About("Xid errors", "In the time range. 13, 31 and 43 are usually the job's fault; 48, 79, "
              "94 and 95 the hardware's.", quiet), _GPU | {"xid": "Xid"},
        Query(f"topk(50, sum by (instance, gpu, xid) {NODES.events(_XID)})", "Errors"),
        sort="Errors", widths={"gpu": 60, "xid": 60, "Value": 90})
    memory = table(
        About("ECC errors and remapped rows", "New errors in the time range. A pending remap needs "
              "a reset of the GPU, and a failed one a new GPU.", quiet), _GPU,
        worst(ecc("uncorrected"), "Uncorrected"), worst(ecc("corrected"), "Corrected"),
        worst(NODES("cuda_device_row_remap_pending"), "Pending"),
        worst(NODES("cuda_device_row_remap_failed"), "Failed"),
        sort="Uncorrected", widths={"gpu": 60, "Value #A": 125, "Value #C": 80, "Value #D": 70})
    fatal = table(
        About("Fatal CUDA errors", "Processes that had one in the time range.",
              "None in this time range."), {"workload": "Workload", "error": "Error"},
        Query(f"topk(50, count by (workload, error) ({failed}))", "Processes"),
        sort="Processes", links=_TO_JOB, widths={"workload": 130, "Value": 110})
    return 6, [(6, xids), (10, memory), (8, fatal)]


def _throttling() -> Band:
    rule = "gpu_reason:cuda_device_throttled_seconds:rate5m"
    abnormal = NODES(rule, 'reason!="power_cap"')
    return 7, [
        (12, graph(About("Throttling", "GPUs' worth of time with the clocks held down. power_cap "
                         "is normal under full load.", _NONE), "none",
                   Query(f"sum by (reason) ({NODES(rule)})", "{{reason}}"))),
        (12, table(About("Throttled GPUs", "The 50 worst over the last 5 minutes, for any reason "
                         "but the power cap.", _NONE), _GPU | {"reason": "Reason"},
                   Query(f"topk(50, max by (instance, gpu, reason) ({abnormal}))",
                         "Share of the time", SHARE, "orange"), sort="Share of the time"))]


def _collection() -> Band:
    states = NODES("instance_source_state:cupti_exporter_source_state:sum")
    covered = NODES("instance:cuda_gpus_with_shim:count")
    counted = NODES("instance:cuda_device_counted_seconds:rate5m")
    overhead = NODES("instance:cupti_exporter_estimated_overhead_ratio:max")
    return 8, [
        (10, table(About("Sources", "Processes or GPUs by the state of each source. Of gpm and "
                         "cupti, one is enough. `cupti-exporter doctor` gives the remedy.",
                         _NO_PROCESSES), {"source": "Source", "state": "State", "reason": "Reason"},
                   Query(f"sum by (source, state, reason) ({states})", "Count"), sort="State",
                   widths={"source": 90, "state": 110, "Value": 70})),
        (7, graph(About("Coverage", "GPUs that are held, those where a process has the shim, and "
                        "those with hardware counters.", _NO_PROCESSES), "none",
                  Query(f"sum({_HELD})", "Held"), Query(f"sum({covered})", "With the shim"),
                  Query(f"sum({counted})", "With counters"))),
        (7, graph(About("Overhead", "The shim's estimate of its cost to a job, for each node's "
                        "worst process.", _NO_PROCESSES), SHARE,
                  Query(f"max({overhead})", "Worst node", color="orange"),
                  Query(f"quantile(0.5, {overhead})", "Median node", color="green")))]


def build() -> Json:
    bands: list[Band] = [_figures(), _use(), _workloads(), "Faults", _errors(), _throttling(),
                         "The exporter", _collection()]
    xids = annotation("Xid errors", "red", NODES.onsets(_XID), "instance, gpu, xid")
    return dashboard(FLEET, "Fleet", "Who uses the GPUs, how well, and which are ill.", NODES,
                     bands, [xids])
