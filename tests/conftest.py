import gc
import json
import logging
import os
import sys
from dataclasses import dataclass

# The tests' own hub answers at once, and a very long timeout from outside overflows its client.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_ETAG_TIMEOUT": "10", "OMP_NUM_THREADS": "1"}

import pytest
from hypothesis import settings

import zoo
from tests.support import QUICK, rows_of
from zoo import registry
from zoo.cli import main
from zoo.data.producers import pose
from zoo.synthetic import generate

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
gc.set_threshold(50_000, 20, 20)  # each full collection walks all of PyTorch's objects


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("ZOO_POSE_MODEL", None)
    pose.MODEL_URL = "tests-download-nothing"


@pytest.fixture
def scratch_registry(monkeypatch):
    """Parts that a test registers are forgotten after it."""
    copy = {role: dict(parts) for role, parts in registry._components.items()}
    monkeypatch.setattr(registry, "_components", copy)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Three signs by four signers, twice each: 12 clips train, 6 validate and 6 test."""
    return generate(tmp_path_factory.mktemp("data"), signs=3, signers=4, takes=2, size=(64, 48))


@pytest.fixture
def rows(table):
    """The table's rows with absolute paths, to change and write elsewhere."""
    return [
        row
        | {m: str(table.parent / row[m]) for m in ("rgb", "depth", "pose")}
        | {"id": row["pose"]}
        for row in rows_of(table)
    ]


@pytest.fixture(scope="session")
def pose_run(table, tmp_path_factory):
    return zoo.train(
        "demo/pose", table, tmp_path_factory.mktemp("run"), [*QUICK, "train.epochs=25"]
    )


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the `zoo` command's own entry point, and by default insist that it succeeds."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["zoo", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        outcome = Outcome(ended.value.code or 0, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    yield run
    logging.getLogger("zoo").handlers, logging.getLogger("zoo").propagate = [], True
