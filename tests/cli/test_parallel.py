"""Local processes and a real Dask cluster on loopback give what a serial run gives."""

import os
import signal

import pytest
from distributed import LocalCluster

import firstcause
from firstcause.core.parallel import run_tasks


@pytest.fixture(scope="module")
def scheduler():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["processes", "cluster"])
def workers(request):
    if request.param == "processes":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("scheduler")}


def test_targets_in_parallel_equal_serial_ones(workers):
    frame = firstcause.simulate(nodes=10, rows=200, shift_share=0.4).frame
    serial = firstcause.discover_all(frame, batch="batch", method="evidence")
    parallel = firstcause.discover_all(frame, batch="batch", method="evidence", **workers)
    assert parallel == serial
    assert len(serial.edges) > 3


def test_a_worker_killed_midway_loses_nothing(workers, tmp_path):
    frame = firstcause.simulate(rows=200).frame
    targets, killed = list(frame.columns[1:]), tmp_path / "killed"
    here = os.getpid()

    def answer(target):
        if target == targets[2] and os.getpid() != here and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return firstcause.discover(frame, target, "batch", "evidence").to_dict()

    assert list(run_tasks(answer, targets, **workers)) == list(map(answer, targets))
    assert killed.exists()


def test_a_bad_number_of_jobs_is_refused():
    with pytest.raises(firstcause.InputError, match="jobs"):
        firstcause.discover(firstcause.simulate(rows=20).frame, "Y", "batch", "evidence", jobs=0)
