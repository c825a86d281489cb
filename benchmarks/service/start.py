"""From `insignia serve` until it is ready: the first time, when it compiles its kernels, and the second.

make bench-start ARGS="path/to/another/checkout"
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

from tests.live import Server


def start(checkout: Path, scratch: Path) -> float:
    """Prints the seconds until ready, and those of the CPU until the service has stopped again."""
    variables = {"NUMBA_CACHE_DIR": str(scratch / "kernels"), "PYTHONPATH": str(checkout.absolute())}
    program = [sys.executable, "-m", "service"]
    began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with Server(scratch / "data", program=program, env=variables, cwd=checkout) as server:
        server.wait()
        seconds = time.monotonic() - began
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    print(f"{checkout}: {seconds:.1f} s, and {used:.1f} s of the CPU", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("others", type=Path, nargs="*", help="checkouts to compare with")
    firsts = []
    for checkout in (Path(__file__).parents[2], *parser.parse_args().others):
        with tempfile.TemporaryDirectory() as scratch:
            firsts.append(start(checkout, Path(scratch)))
            start(checkout, Path(scratch))
    print(*(f"first_start_over_other={firsts[0] / other:.2f}" for other in firsts[1:]))


if __name__ == "__main__":
    main()
