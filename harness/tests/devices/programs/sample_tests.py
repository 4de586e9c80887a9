"""A pytest plugin that runs a seeded sample of a suite, and keeps each test's outcome and time.

The first run draws the sample and writes it to --sample. Later runs, on any device, read it.
"""

import json
import random
import re
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

import pytest

SEED = 19
# Some tests have the device in their names.
DEVICE = re.compile(r"(opencl|level_zero):(cpu|gpu):\d+")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample", type=Path, required=True, help="the names of the tests")
    parser.addoption("--sample-size", type=int, default=2000)
    parser.addoption("--outcomes", type=Path, required=True, help="a line of JSON for each step")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Recorder(config.getoption("--outcomes")))


def name_of(node_id: str) -> str:
    """Returns a name that is one line, and is the same on every device."""
    return DEVICE.sub("DEVICE", node_id).replace("\n", " ")


def draw(names: set[str], size: int) -> list[str]:
    """Takes a test from each file in turn, so that a large file counts no more than a small one."""
    by_file: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names):
        by_file[name.split("::")[0]].append(name)
    generator = random.Random(SEED)
    for of_file in by_file.values():
        generator.shuffle(of_file)
    rounds = zip_longest(*by_file.values())
    in_turn = [name for one_round in rounds for name in one_round if name is not None]
    return sorted(in_turn[:size])


def pytest_collection_finish(session: pytest.Session) -> None:
    config, items = session.config, session.items
    sample: Path = config.getoption("--sample")
    if not sample.exists():
        names = {name_of(item.nodeid) for item in items}
        sample.write_text("\n".join(draw(names, config.getoption("--sample-size"))) + "\n")
    wanted = set(sample.read_text().splitlines())
    items[:] = [item for item in items if name_of(item.nodeid) in wanted]


class Recorder:
    """Writes each line at once, because a test may kill the process."""

    def __init__(self, path: Path) -> None:
        self.file = path.open("w", buffering=1)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        step = {
            "test": name_of(report.nodeid),
            "step": report.when,
            "outcome": report.outcome,
            "seconds": report.duration,
            "message": report.longreprtext,
        }
        print(json.dumps(step), file=self.file)
