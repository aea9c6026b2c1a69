"""Panels and words that several dashboards have, each for its own scope."""
from typing import Callable

from .board import Band, annotation
from .panels import SHARE, About, Json, Query, graph, sentences, table
from .promql import CHOSEN, NODES, Scope, copied

NO_HOOKS = "No running process, or its mode is off. See Sources."
NO_TIMING = "No GPU time: nothing runs, or tracing is off, as in light mode. See Sources."
NO_NVML = "No readings from NVML for these GPUs. See Sources."
NO_STEPS = "No steps: the job has no optimiser, step range or repeating launches, or has stopped."


def sources(scope: Scope) -> Json:
    state = "cupti_exporter_source_state"
    inactive = 'state!="active"'
    expected = 'reason!="no_python"'
    of_processes = f"{scope(state, inactive, expected)} and on (process_id) {scope.live}"
    of_health = scope.on_gpus(NODES(state, inactive, 'source=~"nvml|xid"'))
    # One of the two is always off, so they matter only where neither gives counters.
    counters = scope.on_gpus(NODES(state, inactive, 'source=~"gpm|cupti"'))
    of_counters = f"{counters} unless on (gpu_uuid) {NODES('cuda_device_sm_active_ratio')}"
    off = f"count by (source, state, reason) (({of_processes}) or {of_health} or ({of_counters}))"
    replayed = f"{NODES('cupti_exporter_replay')} == 1 and on (job, instance) {scope.live}"
    return sentences(
        About("Sources", "Sources of data that are not active, with the cause, and the number of "
              "processes or GPUs affected. `cupti-exporter doctor` gives the remedy.",
              "No running process"),
        Query(off, "{{source}} is {{state}} {{reason}}", color="orange"),
        Query(f"count({scope.live}) unless on () {off}", "All active. Processes:", color="green"),
        Query(f"count({replayed})", "A replay, not live. Nodes:", color="blue"))


def owner(scope: Scope) -> Json:
    shown = scope.in_range("last_over_time", "cuda_process_info")
    runs = f"count by (namespace, user) (group by (namespace, user, run_id) ({shown}))"
    chosen = CHOSEN.in_range("last_over_time", "cuda_process_info")
    others = f"group by (namespace, user) ({chosen}) unless {runs}"
    return sentences(
        About("Owner", "Only one owner's runs are shown at a time. If others have a workload of "
              "this name, choose among them with Namespace, User, Job id or Pod.", "No run"),
        Query(copied(copied(runs, "of", " of $1", "user"), "in", " in $1", "namespace"),
              "Runs{{of}}{{in}}:"),
        Query(f"count({others})", "Other owners, not shown:", color="blue"))


def time_split(scope: Scope) -> Json:
    busy = scope.rate("cuda_gpu_time_seconds_total", 'state!="idle"')
    idle = scope.gpu_time('state="idle"')
    return graph(
        About("Where the GPU's time goes", "Communication and copies count only where no compute "
              "hid them. Estimated in sampled mode. The tooltip is in GPUs' worth.", NO_TIMING),
        "none", Query(f"sum by (state) ({busy})", "{{state}}"),
        Query(f"sum by (state) {idle}", "{{state}}"), stacking="percent",
        colors={"compute": "green", "communication": "blue", "copy": "purple", "idle": "#6e7079"})


# Fixed, since the palette would give a cause another colour whenever a second one came or went.
_CAUSE_COLORS = {
    "startup": "dark-blue", "compile": "light-blue", "input": "orange", "checkpoint": "purple",
    "garbage_collection": "super-light-purple", "allocator": "super-light-red",
    "sync": "dark-green", "launch": "super-light-green", "host": "yellow", "stopped": "dark-red",
    "shared_gpu": "dark-orange", "unexplained": "#6e7079"}


def idle_causes(scope: Scope) -> Band:
    metric = "cuda_gpu_idle_seconds_total"
    busy = f"max_over_time({scope('cuda_gpu_busy_seconds_total')}[$__rate_interval]) > 0"

    def by_cause(select: Callable[..., str]) -> str:
        """Leaves out GPUs with only a context, once the process has worked on another."""
        # Every GPU has every cause, so one is enough to list them, at a fraction of the cost.
        gpus = select(metric, 'cause="startup"')
        used = f"({gpus} and on (process_id, gpu_uuid) {busy} or on (process_id) {gpus})"
        return (f"(sum by (cause) ({select(metric)} > 0 and on (process_id, gpu_uuid) {used})"
                f" / on () group_left () count{used})")

    # A rate misses the start-up, which is already in the first sample.
    total = by_cause(scope)
    return 7, [
        (14, graph(About("Why the GPU is idle", "Share of the time, as a mean of the processes' "
                         "GPUs. `unexplained` is idle time for which no cause was seen.",
                         NO_TIMING), SHARE, Query(by_cause(scope.rate), "{{cause}}"),
                   stacking="normal", colors=_CAUSE_COLORS)),
        (10, table(About("Idle time since the start", "From the start of each process, whatever "
                         "the time range, as a mean of the processes' GPUs.", NO_TIMING),
                   {"cause": "Cause"}, Query(total, "Idle", "s"),
                   Query(f"{total} / scalar(sum{total})", "Of all idle time", SHARE,
                         "orange"), sort="Idle", widths={"Value #A": 100}))]


def nominal(scope: Scope) -> str:
    recent = f"avg_over_time({NODES('cuda_device_utilization_ratio')}[$__rate_interval])"
    return f"avg{scope.on_gpus(recent)}"


def utilisation(scope: Scope) -> Json:
    return graph(
        About("Real against nominal utilisation", "nvidia-smi counts any kernel as 100%, even one "
              "that hangs. SM and tensor activity say how much of the GPU works. They are of whole "
              "GPUs, whoever else uses them, and absent without hardware counters.", NO_NVML),
        SHARE, Query(nominal(scope), "nvidia-smi", color="#9fa1a9"),
        Query(scope.activity("sm_active"), "SMs", color="green"),
        Query(scope.activity("tensor_active"), "Tensor cores", color="orange"),
        Query(scope.activity("dram_active"), "DRAM", color="blue"), top=1)


def host_time(scope: Scope) -> Json:
    def mean(metric: str, *matchers: str) -> str:
        return f"avg({scope.rate(metric, *matchers)} and on (process_id) {scope.working})"

    return graph(
        About("What the host does", "Share of the time, as a mean of the processes. Pauses are "
              "data loading or host compute. Loading code after warm-up is recompilation. Threads "
              "add up, so it can pass 100%.", NO_HOOKS), SHARE,
        Query(mean("cuda_sync_wait_seconds_total"), "Waits for the GPU", color="green"),
        Query(mean("cuda_launch_pause_seconds_total"), "Pauses", color="orange"),
        Query(mean("cuda_allocator_seconds_total"), "Allocates", color="purple"),
        Query(mean("cuda_module_load_seconds_total", 'phase="later"'), "Loads code", color="red"))


def copies(scope: Scope) -> Json:
    return graph(
        About("Copies", "Bytes copied, by direction.", "No copies, or no hooks. See Sources."),
        "Bps", Query(f"sum by (direction) ({scope.rate('cuda_memcpy_bytes_total')}) > 0",
                     "{{direction}}"))


def kernels(scope: Scope) -> Json:
    seconds, launches = (f"sum by (kernel) ({scope.rate(f'cuda_kernel_{name}_total')})"
                         for name in ("seconds", "launches"))
    # Outside exact mode, a kernel's seconds need not cover its launches inside graphs.
    exact = scope("cuda_process_info", 'mode="exact"')
    graphs = f"({scope.rate('cuda_graph_launches_total')} > 0 unless on (process_id) {exact})"
    named = "sum by (kernel) (" + scope.rate("cuda_kernel_seconds_total", 'kernel!="other"') + ")"
    return table(
        About("Kernels", "At the end of the time range. Times are estimated in sampled mode and "
              "absent in light mode. For a job that launches graphs in sampled mode, only `top` "
              "and `summary` have means. The fleet profile names three kernels for each GPU.",
              "No kernel was launched at the end of the time range. See Sources."),
        {"kernel": "Kernel"},
        Query(f"({seconds} > 0) / scalar(sum({scope.rate('cuda_kernel_seconds_total')}))",
              "Kernel time", SHARE, "green"),
        Query(f"{launches} > 0", "Launches", "ops"),
        Query(f"({named} > 0) / ({launches} > 0) unless on () {graphs}", "Mean", "s"),
        sort="Kernel time", widths={"Value #A": 160, "Value #B": 120, "Value #C": 90})


def stopped_ranks(scope: Scope) -> Json:
    found = scope("cuda_finding_ratio", 'finding="stopped"', 'site!=""')
    return table(
        About("Where it has stopped", "The line of each process that has stopped, or was killed "
              "there. Begin with the line that has the fewest processes. `cupti-exporter stacks` "
              "prints whole stacks.", "No process has stopped at a known line."),
        {"site": "Line"}, Query(f"count by (site) ({found} > 0)", "Processes"),
        sort="Processes", descending=False, widths={"Value": 100})


def stopped_process(scope: Scope) -> Json:
    """Also has short pauses and the library's frame, which the fleet profile leaves out."""
    return table(
        About("Where it has stopped", "The line of each process that launches nothing now, or was "
              "killed there. `cupti-exporter stacks` prints whole stacks.",
              "No process has stopped."),
        {"site": "Line", "library": "In"},
        Query(f"count by (site, library) ({scope('cuda_stopped_site_info')})", "Processes"),
        sort="Processes", descending=False, widths={"Value": 100})


def python_lines(scope: Scope, stopped: Json) -> Band:
    def mean(metric: str) -> str:
        return (f"(sum by (site) ({scope.rate(f'cuda_site_{metric}_total')}) > 0)"
                f" / scalar(count({scope.working}))")

    lines = table(
        About("Python lines", "At the end of the time range, as a mean of the processes; of a run, "
              "the first 32 ranks. GPU idle "
              "is the share of the time in which the GPU had nothing to do while the launching "
              "thread was at that line. The fleet profile names three lines in each column.",
              "No Python lines: the job runs no Python, or they are off. See Sources."),
        {"site": "Line"}, Query(mean("idle_seconds"), "GPU idle", SHARE, "orange"),
        Query(mean("sync_waits"), "Waits", "ops"),
        Query(mean("gpu_seconds"), "GPU time", SHARE, "green"),
        sort="GPU idle", widths={"Value #A": 160, "Value #B": 110, "Value #C": 160})
    return 8, [(14, lines), (10, stopped)]


def api_calls(scope: Scope) -> Json:
    calls, seconds = (f"sum by (function) ({scope.rate(f'cuda_api_{name}_total')})"
                      for name in ("calls", "seconds"))
    return table(
        About("API calls", "At the end of the time range, summed over threads; Wall time is a mean "
              "of the processes. Only calls that block, allocate, copy, load or launch are timed. "
              "The fleet profile names two functions.",
              "No call was made at the end of the time range. See Sources."),
        {"function": "Function"}, Query(f"{calls} > 0", "Calls", "ops"),
        Query(f"{seconds} / scalar(count({scope.working})) > 0", "Wall time", SHARE),
        Query(f"({seconds} > 0) / ({calls} > 0)", "Mean", "s"),
        sort="Wall time", widths={"Value #A": 120, "Value #B": 130, "Value #C": 90})


def errors(scope: Scope) -> Json:
    return table(
        About("CUDA errors", "Calls that failed in the time range. After a fatal error the context "
              "is unusable. Frameworks provoke some harmless ones as they start.",
              "No errors were seen in this time range."),
        {"error": "Error", "fatal": "Fatal"},
        Query(f"sum by (error, fatal) {scope.events('cuda_api_errors_total')}", "Calls"),
        sort="Fatal", widths={"fatal": 75, "Value": 65})


def fatal_errors(scope: Scope) -> Json:
    onsets = scope.onsets("cuda_api_errors_total", 'fatal="true"')
    return annotation("Fatal errors", "red", onsets, "workload, error")
