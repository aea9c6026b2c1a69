"""The real shim and exporter, in real processes, over the stand-ins in standin/."""
