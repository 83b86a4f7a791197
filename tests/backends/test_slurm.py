"""Slurm's own daemons, on two test hosts that share this machine's files."""

import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import nbkit as nk
from nbkit.errors import ClusterError, InputError
from tests.backends.hosts import CHECKOUT, network, require, start_slurm
from tests.backends.remote import PATIENT, assert_searches_as_here, cluster_files
from tests.support import alive, descendants, require_mpi, wait_until
from tests.tuning.support import Probe, classes, fits_in, numbers

NODES = ("node1", "node2")


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def jobs():
    return ask("squeue", "--noheader", "--format=%i").split()


@pytest.fixture(scope="module")
def _daemons(tmp_path_factory):
    require("slurmctld", "slurmd", "sbatch", "munged")
    with network(0, NODES) as (here, nodes), pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CONF", str(start_slurm(nodes, tmp_path_factory.mktemp("slurm"))))
        yield SimpleNamespace(here=here, nodes=nodes)


@pytest.fixture
def slurm(_daemons):
    """After each test, there is no job, and no process here or on a node."""
    wait_until(lambda: ask("sinfo", "--noheader", "--format=%D %T") == "2 idle")
    before = descendants()
    yield _daemons
    try:
        wait_until(lambda: not jobs(), seconds=20)
    finally:
        ask("scancel", "--partition=short")
    wait_until(lambda: descendants() <= before)


def test_a_queued_job_shows_as_queued_and_then_gives_the_table_that_this_process_does(slurm, monkeypatch):
    # As in a notebook that is itself a job.
    for name, value in {"JOB_ID": "9000", "MEM_PER_NODE": "99000", "NTASKS_PER_NODE": "7"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("SBATCH_ACCOUNT", "usual")
    monkeypatch.setenv("NBKIT_HOME", str(Path("100% mine", ".nbkit").absolute()))
    options = {
        "queue": "short",
        "account": "lab",
        "timelimit": 30,
        "memory": "1500mb",
        "engine_args": PATIENT,
    }
    cluster = nk.Cluster(
        2, launcher="slurm", controller_ip=slurm.here, options='--hold --comment="a {b}"', **options
    )
    run = nk.start_search(numbers(), "y", {"offset": [0.0, 1.0]}, learner=Probe(), cv=2, cluster=cluster)
    try:
        [job] = wait_until(jobs)
        queued = f"Slurm job {job} is queued (JobHeldUser)"
        wait_until(lambda: run.progress.waiting == queued)
        assert cluster.status == queued
        assert all(
            queued in text for text in (repr(cluster), repr(run), cluster._repr_html_(), run._repr_html_())
        )
        shown = ask("scontrol", "show", "job", job)
        for setting in ("Account=lab", "TimeLimit=00:30:00", "MinMemoryCPU=1500M", "Comment=a {b}"):
            assert setting in shown
        ask("scontrol", "release", job)
        cluster.start()
        assert run.result().to_frame().status.eq("completed").all()
        assert (cluster.status, sorted(cluster.engines().host)) == ("2 engines up", list(NODES))
        assert_searches_as_here(cluster)
    finally:
        run.stop()
        cluster.stop()
    assert cluster_files() == []


def test_a_controller_that_no_node_could_reach_is_refused_at_once(slurm):
    with pytest.raises(InputError, match=f"'node1', 'node2' cannot reach.*controller_ip=.*{slurm.here}"):
        nk.Cluster(2, launcher="slurm")


def test_a_refused_job_gives_the_words_of_sbatch(slurm):
    with pytest.raises(
        ClusterError, match="(?s)Slurm did not take the job.*invalid partition specified: long"
    ):
        nk.Cluster(1, launcher="slurm", queue="long", controller_ip=slurm.here).start()
    assert cluster_files() == []


def test_a_job_that_dies_at_once_gives_its_last_words_and_keeps_its_log(slurm):
    engine = ["sh", "-c", "echo no licence; exit 3"]
    with pytest.raises(ClusterError, match=r"(?s)job \d+ has ended \(FAILED.*no licence") as raised:
        nk.Cluster(2, launcher="slurm", engine_cmd=engine, controller_ip=slurm.here).start()
    [log] = cluster_files()
    assert str(log.absolute()) in str(raised.value)
    assert "no licence" in log.read_text()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("scancel {}", r"\(CANCELLED\).*CANCELLED AT"),
        ("scontrol update JobId={} EndTime=now+1", r"\(TIMEOUT.*raise timelimit=.*DUE TO TIME LIMIT"),
    ],
    ids=["cancelled", "time limit"],
)
def test_a_job_that_is_ended_gives_the_cause_and_finished_work_is_kept(
    slurm, tmp_path_factory, command, words
):
    fits = tmp_path_factory.mktemp("fits") / "log"
    grid = [{"offset": [0.0, 1.0]}, {"offset": [2.0], "trouble": ["wait"]}]
    # With a timeout, each fit is answered by itself, so none waits behind the one that hangs.
    start = partial(nk.start_search, numbers(), "y", grid, learner=Probe(log=str(fits)), cv=2, timeout=900)
    run = start(cluster=nk.Cluster(1, launcher="slurm", controller_ip=slurm.here, engine_args=PATIENT))
    try:
        wait_until(lambda: run.done or (fits.exists() and "\n2.0 " in fits.read_text()), seconds=200)
        subprocess.run(command.format(*jobs()).split(), check=True)
        with pytest.raises(ClusterError, match=f"(?s)has ended {words}"):
            run.result()
    finally:
        run.stop()
    assert [path.suffix for path in cluster_files()] == [".log"]
    *finished, hanging = fits_in(fits)
    Path(f"{fits}.go").touch()
    assert start(cluster="serial").result().to_frame().status.eq("completed").all()
    assert (bool(finished), hanging) == (True, 2.0)
    assert sorted(finished + fits_in(fits)) == [0.0, 0.0, 1.0, 1.0, 2.0, 2.0]


def test_a_killed_kernel_leaves_no_job(slurm):
    cluster = f"nk.Cluster(1, launcher='slurm', options='--hold', controller_ip={slurm.here!r})"
    with subprocess.Popen([sys.executable, "-c", f"import nbkit as nk; {cluster}.start()"]) as kernel:
        try:
            wait_until(jobs)
            processes = descendants(kernel.pid)
        finally:
            kernel.kill()
    wait_until(lambda: not alive(processes))
    assert (jobs(), cluster_files()) == ([], [])


def test_the_manuals_job_script_runs_mpi_engines_on_the_nodes_of_its_allocation(slurm, monkeypatch):
    require_mpi()
    [script] = re.findall(r"(?s)```text\n(#!/bin/bash.*?)```", (CHECKOUT / "docs/clusters.md").read_text())
    Path("job.sh").write_text(script)
    Path("data").mkdir()
    Path("data/all.txt").write_text("toy\n")
    classes().to_csv("data/toy.csv", index=False)
    Path("grid.json").write_text(json.dumps({"all": [{"max_depth": [1, 2], "n_estimators": [5]}]}))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    ask("sbatch", "--ntasks=2", "--output=job.log", "job.sh")
    wait_until(lambda: "ipyparallel.engine" in " ".join(slurm.nodes[1].commands()) or not jobs(), seconds=200)
    assert jobs(), Path("job.log").read_text()
    wait_until(lambda: not jobs(), seconds=240)
    assert "The report is in report.json" in Path("job.log").read_text()
    assert not list(Path(".nbkit").glob("nbkit-cluster-*"))
