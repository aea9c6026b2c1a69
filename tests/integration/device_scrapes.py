"""What the tests of the GPU sampler wait for, and what they expect of the stand-in GPUs."""

from pytest import approx

SM_ACTIVE = "cuda_device_sm_active_ratio"
COUNTED = "cuda_device_counted_seconds_total"
ENERGY = "cuda_device_energy_joules_total"
POWER = "cuda_device_power_watts"
STATE = "cupti_exporter_source_state"
SAMPLER = "cupti_exporter_device_sampler_info"
DROPPED = "cupti_exporter_dropped_samples_total"


def states(scrape, **labels):
    """{"gpm": "active", "cupti": "failed overflow", ...} of the one device with these labels."""
    found = [sample.labels for sample in scrape.select(STATE, **labels)]
    return {each["source"]: f"{each['state']} {each.get('reason', '')}".strip() for each in found}


def names(scrape, prefix="cuda_device_"):
    return {sample.name for sample in scrape.samples if sample.name.startswith(prefix)}


def await_device(exporter, totals=(), gpu=0, **sources):
    """A scrape in which the GPU's sources have these states, and its metrics these totals."""

    def ready(scrape):
        return sources.items() <= states(scrape, gpu=gpu).items() and all(
            scrape.total(name, gpu=gpu) == (None if value is None else approx(value))
            for name, value in dict(totals).items()
        )

    return exporter.wait_for_scrape(ready, f"GPU {gpu} with {sources} and {totals}")


def await_counting(exporter, source, gpu=0):
    """A scrape with the usual activity, from this source."""
    totals = {SM_ACTIVE: 0.8 / (gpu + 1), POWER: 300 / (gpu + 1)}
    return await_device(exporter, totals, gpu, **{source: "active"})


def await_growth(exporter, name, amount, since, **labels):
    """A scrape in which a counter is higher by `amount` than in the scrape `since`."""
    goal = (since.total(name, **labels) or 0) + amount
    return exporter.wait_for_scrape(
        lambda scrape: (scrape.total(name, **labels) or 0) >= goal, f"{name} to reach {goal}"
    )


def await_sampler(exporter, pid, gpu=0):
    return exporter.wait_for_totals({SAMPLER: 1}, gpu=gpu, pid=pid)
