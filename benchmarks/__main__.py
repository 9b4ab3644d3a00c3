"""Runs every benchmark, and fails if any misses its target."""

import sys

from benchmarks import callers, handlers, mail, reconciler, routes, takeover, totals

if __name__ == "__main__":
    met = []
    for benchmark in (totals, takeover, routes, callers, reconciler, mail, handlers):
        print(f"\n{benchmark.__doc__}", flush=True)
        met.append(benchmark.main())
    sys.exit(not all(met))
