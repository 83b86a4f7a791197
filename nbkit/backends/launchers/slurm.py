"""Engines as the tasks of one Slurm job."""

import os
import re
from typing import Any

from ipyparallel.cluster.launcher import SlurmEngineSetLauncher
from traitlets import CRegExp, Integer

from nbkit.backends.launchers.addresses import is_this_host
from nbkit.backends.launchers.batch import JobState, Phase, ScriptedJob, run

_PHASES = {
    Phase.QUEUED: "PENDING REQUEUED REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT SUSPENDED",
    Phase.ENDING: "COMPLETING STAGE_OUT",
    Phase.ENDED: "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT",
}
_PAST_LIMITS = re.compile(r"Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Max\w+Per(Job|Node)")
_OVERRIDES = {
    "queue": "SBATCH_PARTITION",
    "account": "SBATCH_ACCOUNT",
    "qos": "SBATCH_QOS",
    "timelimit": "SBATCH_TIMELIMIT",
    "memory": "SBATCH_MEM_PER_",
}
# Of the variables that a job is given, those that say where Slurm is.
_SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


class SlurmJob(ScriptedJob, SlurmEngineSetLauncher):
    system, directive = "Slurm", "#SBATCH"

    # A site may print numbers of its own before the job's.
    job_id_regexp = CRegExp(r"(?m)(?:batch job |^(?=\d+(?:;|$)))(\d+)", config=True)
    job_id_regexp_group = Integer(1, config=True)

    @classmethod
    def other_hosts(cls, options: dict[str, Any]) -> list[str]:
        partition = [f"--partition={options['queue']}"] if options.get("queue") else []
        _, nodes, _ = run(["sinfo", "--noheader", "--Node", "--format=%N %n %o", *partition], 5)
        if any(map(is_this_host, set(nodes.split()))):
            return []
        return list(dict.fromkeys(line.split()[0] for line in nodes.splitlines()))

    def directives(self) -> dict[str, str]:
        named = {"queue": "partition", "account": "account", "qos": "qos", "timelimit": "time"}
        given = {name: f"--{flag}={value}" for name, flag in named.items() if (value := getattr(self, name))}
        return {
            "fixed": "--job-name=nbkit-engines\n--export=ALL",
            "n": f"--ntasks={self.n}",
            "output_file": f'--output="{self.output_file.replace("%", "%%")}"\n--open-mode=append',
            "memory": self.memory and f"--mem-per-cpu={self.memory}",
            **given,
        }

    def command(self) -> str:
        # Whatever the site's defaults are, the other engines go on when one of them ends.
        return f"SLURM_KILL_BAD_EXIT=0 SLURM_WAIT=0 SLURM_EXPORT_ENV=ALL srun {super().command()}"

    def submit_environment(self) -> dict[str, str]:
        # A notebook may be a job itself, and srun would take that job's memory and tasks for its own.
        unwanted = ["SLURM_"] if "SLURM_JOB_ID" in os.environ else []
        # These would hide the job from its commands, or override the options in its script.
        unwanted += [
            "SQUEUE_",
            "SCANCEL_",
            *(each for name, each in _OVERRIDES.items() if getattr(self, name)),
        ]
        return {
            name: value
            for name, value in super().submit_environment().items()
            if name in _SITE_VARIABLES or not name.startswith(tuple(unwanted))
        }

    def parse_job_id(self, output: str) -> str:
        self._clusters = [f"--clusters={name}" for name in re.findall(r"\d(?: on cluster |;)(\S+)", output)]
        if self.job_id_regexp.groups == 0:
            self.job_id_regexp_group = 0
        return str(super().parse_job_id(output))

    def job_arguments(self) -> list[str]:
        return [*self._clusters, self.job_id]

    def is_fault(self, line: str) -> bool:
        return super().is_fault(line) or bool(re.match(r"srun: error: .*\btasks? \d", line))

    def ask(self) -> JobState | None:
        command = ["squeue", "--noheader", "--all", "--states=all", "--format=%T %r", *self._clusters]
        has_answered, rows, complaint = run(
            [*command, f"--jobs={self.job_id}"], env=self.submit_environment()
        )
        if not (has_answered or "Invalid job id" in complaint):
            return None
        states = [_state(row) for row in rows.splitlines() if not row.startswith("CLUSTER:")]
        return min(states, default=JobState(Phase.ENDED, "Slurm no longer lists it"))


def _state(row: str) -> JobState:
    state, _, reason = row.strip().partition(" ")
    phase = next((phase for phase, names in _PHASES.items() if state in names.split()), Phase.RUNNING)
    if phase == Phase.QUEUED and _PAST_LIMITS.search(reason):
        reason += ": it asks for more than the limits allow"
    words = [state * (state != "PENDING"), reason * (reason != "None")]
    return JobState(phase, ", ".join(filter(None, words)))
