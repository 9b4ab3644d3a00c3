"""python -m tests.simulation COUNT [FIRST_SEED]"""

import sys
import time
from multiprocessing import Pool

from tests.simulation.histories import explain

if __name__ == "__main__":
    count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    began, failures = time.monotonic(), 0
    with Pool() as pool:
        for report in filter(None, pool.imap(explain, range(first, first + count), 20)):
            failures += 1
            print(report, flush=True)
    print(f"{count:,} histories, {failures} with a violation, in {time.monotonic() - began:.0f} s")
    sys.exit(bool(failures))
