"""Launchers' options and scripts, and PBS against stand-ins that answer as its manual says."""

import os
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbkit as nk
from nbkit.backends.launchers.batch import JobState, Phase
from nbkit.backends.launchers.pbs import PBSJob
from nbkit.backends.launchers.settings import launch_settings
from nbkit.backends.launchers.slurm import SlurmJob
from nbkit.cli.main import main
from nbkit.errors import ClusterError
from tests.backends.remote import cluster_files
from tests.support import descendants, wait_until

# Reserved for documentation, so no host has it. Nothing is sent there.
FOREIGN = "192.0.2.77"


@pytest.fixture
def commands(tmp_path_factory, monkeypatch):
    """Defines commands that hide any real ones, from shell scripts."""
    folder = tmp_path_factory.mktemp("commands")
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def define(**scripts):
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        return folder

    define(**dict.fromkeys(["ssh", "mpiexec", "sbatch", "sinfo", "qsub", "qstat", "qdel"], "exit 1"))
    return define


def script_of(kind, n, **options):
    kind.check_options(options)
    job = kind(profile_dir=str(Path.cwd()), **options)
    job.write_batch_script(n)
    return Path(job.batch_file).read_text().splitlines()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"launcher": "ssh"}, "needs engines="),
        ({"launcher": "ssh", "engines": {"far": 2}}, "'far' cannot reach.*controller_ip="),
        ({"launcher": "ssh", "engines": ["far"], "controller_ip": "127.0.1.1"}, "'far' cannot reach"),
        ({"launcher": "ssh", "engines": {"localhost": 2}, "n": 3}, "room for 2 engines, not for 3"),
        ({"launcher": "ssh", "engines": {"-oProxyCommand=x": 1}}, "is not a host"),
        ({"launcher": "ssh", "engines": {"localhost": {"remote_pyton": "x"}}}, "mean 'remote_python'"),
        ({"launcher": "ssh", "engines": {"localhost": "2"}}, "whole number"),
        ({"launcher": "ssh", "engines": ["localhost"], "ssh_args": "-i key"}, "list of words"),
        ({"launcher": "sshproxy"}, "needs hostname="),
        ({"launcher": "batch"}, "needs submit_command="),
        ({"launcher": "slurm", "submit_command": ["no-sbatch"]}, "needs no-sbatch, which is not on PATH"),
        ({"launcher": "slurm", "memory": 4}, "such as '4G'"),
        ({"launcher": "slurm", "mem": "4G"}, "Did you mean 'memory'"),
        ({"launcher": "slurm", "account": "a\nrm x"}, "one word"),
        ({"launcher": "pbs", "batch_template_file": "none.sh"}, "none.sh"),
        ({"launcher": "mpi", "mpi_args": ["--host", "localhost:2,far:4"]}, "on 'far' cannot reach"),
        ({"launcher": "mpi", "mpi_args": ["--hostfile", "hosts"]}, "on 'far' cannot reach"),
        ({"controller_ip": FOREIGN}, "not an IPv4 address of this host"),
    ],
)
def test_a_launcher_that_lacks_what_it_needs_is_refused_at_once(commands, options, message):
    Path("hosts").write_text(f"# mine\n{socket.gethostname()} slots=2\n\nfar slots=4\n")
    with pytest.raises(nk.NbkitError, match=message):
        nk.Cluster(**options)


def test_the_command_line_passes_options_to_the_launcher(commands, capsys):
    arguments = ["--launcher", "ssh", "--launcher-option", 'engines={"far": 2}', "--engines", "3"]
    assert main(["grid", "search", "data", "grid.json", *arguments]) == 1
    assert "room for 2 engines, not for 3" in capsys.readouterr().err


def test_mpi_ranks_on_several_nodes_of_an_allocation_need_an_address(commands, monkeypatch):
    for name, value in {"JOB_NUM_NODES": "2", "TASKS_PER_NODE": "4(x2)", "JOB_NODELIST": "n[1-2]"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert nk.Cluster(4, launcher="mpi").n == 4
    with pytest.raises(nk.NbkitError, match=r"n\[1-2\].*controller_ip="):
        nk.Cluster(5, launcher="mpi")


def test_of_several_addresses_one_that_this_host_has_is_taken():
    settings = launch_settings(1, "local", {"controller_ip": f"fe80::1 {FOREIGN} 127.0.0.1\n"})
    assert settings["cluster"]["controller_ip"] == "127.0.0.1"


@given(st.integers(1, 40), st.integers(1, 6))
def test_a_list_of_hosts_shares_the_engines_evenly(n, count):
    options = {"engines": [f"127.0.0.{at + 1}" for at in range(count)], "ssh_cmd": ["true"]}
    sizes = [host["n"] for host in launch_settings(n, "ssh", options)["config"]["SSHEngines"]["hosts"]]
    assert (sum(sizes), len(sizes)) == (n, min(n, count))
    assert max(sizes) - min(sizes) <= 1


def test_options_reach_a_template_that_has_no_place_for_them(commands):
    template = "#!/bin/bash\n#SBATCH -n {n} -p {queue}\nmodule load {what}\nsrun {program_and_args} ${{X}}\n"
    options = {"queue": "short", "account": "lab", "options": ["#SBATCH --mem=64G", "--exclusive"]}
    script = script_of(SlurmJob, 3, batch_template=template, namespace={"what": "gcc"}, **options)
    assert script[0] == "#!/bin/bash"
    assert script[-6:-1] == [
        "#SBATCH --account=lab",
        "#SBATCH --mem=64G",
        "#SBATCH --exclusive",
        "#SBATCH -n 3 -p short",
        "module load gcc",
    ]
    assert script[-1].endswith("-m ipyparallel.engine ${X}")


@pytest.mark.parametrize(
    ("said", "arguments"),
    [
        ("You have 12 hours left\nSubmitted batch job 34", ["34"]),
        ("34", ["34"]),
        ("Submitted batch job 34 on cluster b", ["--clusters=b", "34"]),
        ("34;b", ["--clusters=b", "34"]),
    ],
)
def test_the_job_that_is_cancelled_is_the_one_that_sbatch_named(said, arguments):
    job = SlurmJob()
    job.parse_job_id(said)
    assert job.job_arguments() == arguments


@pytest.mark.parametrize(
    ("version", "n", "own"),
    [
        ("pbs_version = 22.05.11", 8, {"-J 1-8", "-r y", "-l select=1:ncpus=1:mem=4gb"}),
        ("pbs_version = 22.05.11", 1, {"-l select=1:ncpus=1:mem=4gb"}),
        ("Version: 6.1.3", 8, {"-t 1-8", "-l mem=4gb"}),
    ],
)
def test_each_kind_of_pbs_gets_its_own_options(commands, version, n, own):
    commands(qstat=f"echo {version}")
    script = script_of(PBSJob, n, queue="workq", account="lab", timelimit=90, memory="4G", options="-m n")
    shared = {"-N nbkit-engines", "-V", "-S /bin/sh", "-j oe", "-o /dev/null", "-q workq", "-A lab", "-m n"}
    directives = {line.removeprefix("#PBS ") for line in script if line.startswith("#PBS ")}
    assert directives == shared | own | {"-l walltime=01:30:00"}


@pytest.mark.parametrize(
    ("qstat", "state"),
    [
        (
            r"printf 'Job Id: 7\n    job_state = Q\n    comment = Not Running: Insuffi\n\tcient ncpus\n'",
            JobState(Phase.QUEUED, "Not Running: Insufficient ncpus"),
        ),
        (r"printf 'Job Id: 7\n    job_state = B\n'", JobState(Phase.RUNNING)),
        (r"printf 'Job Id: 7\n    job_state = C\n    exit_status = -11\n'", (Phase.ENDED, "exit status -11")),
        (
            r"[ $1 = -x ] && printf 'Job Id: 7\n    job_state = F\n    Exit_status = -29\n' && exit;"
            "echo 'qstat: 7 Job has finished, use -x or -H to obtain historical job information' >&2; exit 35",
            JobState(Phase.ENDED, "exit status -29"),
        ),
        ("echo 'qstat: Unknown Job Id 7' >&2; exit 153", JobState(Phase.ENDED, "PBS no longer lists it")),
        ("echo 'qstat: cannot connect to server' >&2; exit 2", None),
    ],
)
def test_the_answers_of_qstat_are_understood(commands, qstat, state):
    commands(qstat=qstat)
    assert PBSJob(job_id="7").ask() == state


def test_a_pbs_array_that_stays_queued_says_so_and_is_deleted_by_its_whole_name(commands):
    folder = commands(qsub="echo '12[].head'", qstat="echo '    job_state = Q'", qdel='echo "$1" > "$0.log"')
    before, cluster = descendants(), nk.Cluster(2, launcher="pbs")
    connection = cluster.connection()
    wait_until(lambda: connection.waiting)
    cluster.timeout = 0.1
    with pytest.raises(ClusterError, match=r"Only 0 of 2.*PBS job 12\[\].head is queued. Raise timeout="):
        cluster.start()
    assert (folder / "qdel.log").read_text() == "12[].head\n"
    assert (cluster_files(), descendants() - before) == ([], set())


def test_a_job_that_ends_is_noticed_though_the_scheduler_does_not_answer(commands):
    commands(qsub='"$1" & "$1" & echo "12[].head"')
    with pytest.raises(ClusterError, match=r"(?s)12\[\].head has ended: its engines have exited.*no licence"):
        nk.Cluster(2, launcher="pbs", engine_cmd=["sh", "-c", "echo no licence"]).start()
