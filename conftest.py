"""Its presence makes pytest put this folder on sys.path, so any test can import tests.support."""
