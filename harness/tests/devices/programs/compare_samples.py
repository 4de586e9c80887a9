"""Compares two runs of sample_tests.py: one on a CPU runtime, and then one on the virtual GPU.

Fails unless 95% of the tests that pass in the first pass in the second.
"""

import json
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

# oneMKL's FFT has its kernels compiled by the GPU's OpenCL driver, and this says that there is none.
NEEDS_NATIVE_LIBRARY = "OpenCL error -1"


@dataclass
class Test:
    outcome: str = "unfinished"
    message: str = ""
    seconds: float = 0


def read(path: str) -> dict[str, Test]:
    tests: dict[str, Test] = defaultdict(Test)
    for line in Path(path).read_text().splitlines():
        step = json.loads(line)
        test = tests[step["test"]]
        test.seconds += step["seconds"]
        if step["step"] == "call" or step["outcome"] != "passed":
            test.outcome = step["outcome"]
            test.message += step["message"]
    return tests


def main() -> int:
    on_cpu, on_gpu = read(sys.argv[1]), read(sys.argv[2])
    expected = [name for name, test in on_cpu.items() if test.outcome == "passed"]
    passed = [name for name in expected if on_gpu[name].outcome == "passed"]
    apart = [name for name in expected if NEEDS_NATIVE_LIBRARY in on_gpu[name].message]
    for name in sorted(set(expected) - set(passed) - set(apart)):
        print(on_gpu[name].outcome, name)
    print(f"{len(on_cpu)} tests, of which {len(expected)} pass on the CPU")
    print(f"{len(passed)} of those pass on the GPU, and {len(apart)} need a native library")

    cpu_seconds = sum(on_cpu[name].seconds for name in passed)
    gpu_seconds = sum(on_gpu[name].seconds for name in passed)
    print(f"those that pass take {cpu_seconds:.0f} s on the CPU, and {gpu_seconds:.0f} s on the GPU")
    return 0 if passed and len(passed) >= 0.95 * (len(expected) - len(apart)) else 1


if __name__ == "__main__":
    sys.exit(main())
