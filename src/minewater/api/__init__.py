"""The Python API. `minewater` itself gives its names, and docs/python.md describes them."""
