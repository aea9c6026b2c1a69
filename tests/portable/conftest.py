from tests.integration.conftest import directory, exporter, gpus, own, serve

__all__ = ["directory", "exporter", "gpus", "own", "serve"]
