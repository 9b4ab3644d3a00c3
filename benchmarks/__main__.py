"""Runs the benchmarks that are named, or else all, and fails if any misses its target."""

import subprocess
import sys

ALL = (
    "prices",
    "totals",
    "contention",
    "storm",
    "takeover",
    "routes",
    "lists",
    "callers",
    "reconciler",
    "mail",
    "handlers",
)

# Each has a process of its own, since they replace the environment, the clock and the logger.
RUN = (
    "import sys, benchmarks.{} as b; print(f'\\n{{b.__doc__}}', flush=True); sys.exit(not b.main())"
)

if __name__ == "__main__":
    names = sys.argv[1:] or ALL
    if unknown := set(names) - set(ALL):
        sys.exit(f"{min(unknown)} is no benchmark. Use some of: {', '.join(ALL)}.")
    missed = [name for name in names if subprocess.call([sys.executable, "-c", RUN.format(name)])]
    sys.exit(f"\nMissed or failed: {', '.join(missed)}" if missed else 0)
