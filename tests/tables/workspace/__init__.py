"""A SQL warehouse on loopback, for the tests and the benchmark.

`server` speaks the Statement Execution API. `catalog` simulates what only Unity Catalog has.
Delta itself is either `memory`, a quick model, or `spark`, the real one.
"""
