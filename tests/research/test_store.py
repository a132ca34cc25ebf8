import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from firstcause.research.store import Store


@dataclass(frozen=True)
class Count:
    until: int


@pytest.fixture
def calls():
    return []


@pytest.fixture
def square(calls):
    def square(task, checkpoint):
        calls.append(task.until)
        return {"square": np.array(task.until**2)}

    return square


def squares(store, work, *numbers):
    return [int(outcome["square"]) for outcome in store.map(work, [*map(Count, numbers)])]


def test_a_task_runs_once_across_calls_and_commands(tmp_path, square, calls):
    first, second = Store(tmp_path), Store(tmp_path)
    assert squares(first, square, 2, 3, 2) == [4, 9, 4]
    assert squares(first, square, 3) == [9]
    assert squares(second, square, 4, 3) == [16, 9]
    assert calls == [2, 3, 4]
    assert (len(first.reused), len(second.reused)) == (0, 1)


def test_fresh_and_damaged_runs_are_done_again(tmp_path, square, calls):
    squares(Store(tmp_path), square, 2)
    fresh = Store(tmp_path, fresh=True)
    assert squares(fresh, square, 2) + squares(fresh, square, 2) == [4, 4]
    assert calls == [2, 2]
    (stored,) = tmp_path.iterdir()
    stored.write_bytes(stored.read_bytes()[:-3])
    assert squares(Store(tmp_path), square, 2) == [4]
    assert calls == [2, 2, 2]


KILLED = """
import os, signal, sys
from dataclasses import dataclass
from pathlib import Path
from firstcause.research.store import Store

@dataclass(frozen=True)
class Count:
    until: int

def count(task, checkpoint):
    for step in range(int((checkpoint.load() or {"step": 0})["step"]), task.until):
        if step == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        print(step, end=" ", flush=True)
        checkpoint.save({"step": step + 1})
    return {"done": True}

Store(Path(sys.argv[1])).map(count, [Count(2), Count(5)])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_command_resumes_where_it_stopped(tmp_path):
    killed, resumed = (
        subprocess.run(
            [sys.executable, "-c", KILLED, tmp_path, step], capture_output=True, text=True
        )
        for step in ("3", "-1")
    )
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, "0 1 0 1 2 ")
    assert (resumed.returncode, resumed.stdout) == (0, "3 4 ")
    assert not list(tmp_path.glob("*unfinished*"))


def test_processes_and_a_cluster_give_the_serial_results(tmp_path):
    distributed = pytest.importorskip("distributed")

    @dataclass(frozen=True)
    class Seed:
        seed: int

    def draw(task, checkpoint):
        checkpoint.progress(1, 2)
        return {"numbers": np.random.default_rng(task.seed).random(3), "process": os.getpid()}

    def run(name, **options):
        outcomes = Store(tmp_path / name, **options).map(draw, [*map(Seed, range(4))])
        assert len(list((tmp_path / name).iterdir())) == 4
        return [o["numbers"].tolist() for o in outcomes], {int(o["process"]) for o in outcomes}

    serial, _ = run("serial")
    numbers, processes = run("jobs", jobs=2)
    assert numbers == serial
    assert os.getpid() not in processes
    with distributed.LocalCluster(
        n_workers=2, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        assert run("cluster", scheduler=cluster.scheduler_address)[0] == serial
