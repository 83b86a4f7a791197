"""Turns a launcher's name and options into ipyparallel's settings."""

from importlib.metadata import entry_points
from typing import Any

from nbkit.backends.launchers import mpi
from nbkit.backends.launchers.addresses import controller_address, is_loopback, is_this_host, unreachable
from nbkit.errors import InputError, unknown
from nbkit.process.resources import usable_cores

_CONTROLLER_ARGUMENTS = [
    "--nodb",  # The task database would keep every payload.
    "--ping=100",  # An engine counts as up only after a heartbeat...
    "--HeartMonitor.max_heartmonitor_misses=300",  # ...but as dead only after 30 s without one.
    "--IPController.broadcast_scheduler_depth=0",
    "--IPController.registration_timeout=120",  # An engine that loads slowly would be dropped after 30 s.
]
_LOCAL_ENGINE_ARGUMENTS = ["--IPEngine.wait_for_url_file=120", "--timeout=60"]
_REMOTE_ENGINE_ARGUMENTS = [
    "--timeout=15",  # The controller is up before they start, so a longer silence means that it is out of reach.
    "--log-level=ERROR",  # A line for each request would bury the cause of a fault.
]
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT")


def launch_settings(n: int | None, launcher: str, options: dict[str, Any]) -> dict[str, Any]:
    """Check a launcher and its options, and build the watchdog's settings. Nothing is started."""
    launchers = {entry.name: entry for entry in entry_points(group="ipyparallel.engine_launchers")}
    if launcher not in launchers:
        raise unknown("launcher", launcher, sorted(launchers))
    is_local = launcher in ("local", "mpi")
    job = None if is_local else _job_class(launcher)
    own, cluster = (
        _sort_options(launcher, job or launchers[launcher].load(), options) if options else ({}, {})
    )
    cluster = {"engines": launcher, "send_engines_connection_env": not is_local, **cluster}
    is_loopback_only = _choose_address(cluster, own)
    size, section = n or usable_cores(), launchers[launcher].attr
    if launcher not in ("sshproxy", "winhpc"):
        first = _LOCAL_ENGINE_ARGUMENTS if is_local else _REMOTE_ENGINE_ARGUMENTS
        own["engine_args"] = _with_defaults(first, own.get("engine_args", []))
    own["environment"] = {**dict.fromkeys(_THREAD_LIMITS, "1"), **own.get("environment", {})}
    others: list[str] = []
    if launcher == "mpi":
        others = _prepare_mpi(size, own, cluster)
    elif launcher == "ssh":
        from nbkit.backends.launchers.ssh import SSHEngines, plan_hosts

        job, own = SSHEngines, {"hosts": plan_hosts(n, own)}
        size = sum(host["n"] for host in own["hosts"])
        others = [host["name"] for host in own["hosts"] if not is_this_host(host["name"])]
    elif job:
        job.check_options(own)
        others = job.other_hosts(own) if is_loopback_only else []
    elif launcher == "sshproxy" and not {"hostname", "location", "profile", "profile_dir"} & set(options):
        raise InputError("The sshproxy launcher needs hostname=, the host that is to run ipcluster.")
    if others and is_loopback_only:
        raise unreachable(others)
    if job:
        cluster["engines"], section = f"{job.__module__}.{job.__name__}", job.__name__
    cluster["controller_args"] = _CONTROLLER_ARGUMENTS + cluster.get("controller_args", [])
    return {
        "n": size,
        # A set of its own for each local engine lets one be replaced alone.
        "engine_sets": [1] * size if launcher == "local" else [size],
        "is_local": is_local,
        "threads": max(usable_cores() // size, 1) if launcher == "local" else 1,
        "cluster": cluster,
        "config": {section: own},
    }


def _job_class(launcher: str) -> Any:
    """The class that runs a batch system's job, or ``None`` for a launcher of another kind."""
    from nbkit.backends.launchers import batch, pbs, slurm

    others = {
        "sge": batch.SGEJob,
        "lsf": batch.LSFJob,
        "htcondor": batch.HTCondorJob,
        "batch": batch.BatchJob,
    }
    return {"slurm": slurm.SlurmJob, "pbs": pbs.PBSJob, **others}.get(launcher)


def _sort_options(launcher: str, kind: Any, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split the options into the launcher's and the cluster's."""
    from ipyparallel import Cluster

    own_names = kind.class_trait_names(config=True)
    cluster_names = [*Cluster.class_trait_names(config=True), "profile", "profile_dir", "cluster_id"]
    own: dict[str, Any] = {}
    cluster: dict[str, Any] = {}
    for name, value in options.items():
        if name not in own_names and name not in cluster_names:
            raise unknown(f"option of the {launcher} launcher", name, sorted(own_names + cluster_names))
        if name.endswith(("_args", "_cmd", "_command")):
            if not isinstance(value, list | tuple):
                raise InputError(f"{name} must be a list of words, not {value!r}.")
            value = list(map(str, value))
        elif name == "environment":
            value = {key: str(each) for key, each in dict(value).items()}
        (own if name in own_names else cluster)[name] = value
    return own, cluster


def _with_defaults(defaults: list[str], arguments: list[str]) -> list[str]:
    given = {argument.partition("=")[0] for argument in arguments}
    return [*(each for each in defaults if each.partition("=")[0] not in given), *arguments]


def _choose_address(cluster: dict[str, Any], own: dict[str, Any]) -> bool:
    """Check `controller_ip`. Return whether only this host is sure to reach the controller."""
    if "controller_launcher_class" in cluster:
        return False
    if cluster.get("controller_ip"):
        cluster["controller_ip"] = controller_address(cluster["controller_ip"])
    # A profile or an argument may name an address too, or a tunnel.
    arguments = [*cluster.get("controller_args", []), *own.get("engine_args", [])]
    is_arranged = any(word in argument.lower() for argument in arguments for word in ("--ip", ".ip=", "ssh"))
    is_arranged |= bool({"profile", "profile_dir"} & set(cluster))
    return is_loopback(cluster.get("controller_ip") or "localhost") and not is_arranged


def _prepare_mpi(n: int, own: dict[str, Any], cluster: dict[str, Any]) -> list[str]:
    """Complete the options. Return the other hosts that would get ranks."""
    own["mpi_cmd"] = mpi.mpi_command(own.get("mpi_cmd", ["mpiexec"]))
    arguments = own.get("mpi_args", [])
    # Ranks on other hosts may not see the connection file.
    cluster["send_engines_connection_env"] = "controller_ip" in cluster
    if "controller_ip" in cluster:
        names = ["IPP_CONNECTION_INFO", "PYTHONPATH", "PYTHONSAFEPATH", *own["environment"]]
        own["mpi_args"] = [*mpi.exporting_arguments(own["mpi_cmd"], dict.fromkeys(names)), *arguments]
    return mpi.other_hosts(n, [*own["mpi_cmd"], *arguments])
