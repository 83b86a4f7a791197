"""Engines as the subjobs of a PBS job array. PBS Professional and OpenPBS differ from Torque in a few options."""

import os
import re

from ipyparallel.cluster.launcher import PBSEngineSetLauncher
from traitlets import CRegExp

from nbkit.backends.launchers.batch import JobState, Phase, ScriptedJob, run

_PHASES = {Phase.QUEUED: "HQSTUW", Phase.ENDING: "E", Phase.ENDED: "CFX"}


class PBSJob(ScriptedJob, PBSEngineSetLauncher):
    system, directive = "PBS", "#PBS"

    # qdel and qstat know an array only with its brackets: 12[].server
    job_id_regexp = CRegExp(r"(?m)^\d+(?:\[\])?(?:\.\S+)?$", config=True)

    def directives(self) -> dict[str, str]:
        is_torque = "".join(run(["qstat", "--version"])[1:]).lower().startswith("version")
        array = f"-t 1-{self.n}" if is_torque else f"-J 1-{self.n}\n-r y"
        memory = ("-l mem=" if is_torque else "-l select=1:ncpus=1:mem=") + f"{self.memory.lower()}b"
        # PBS reads a bare number as seconds, where Slurm reads minutes.
        limit = str(self.timelimit)
        walltime = "{:02}:{:02}:00".format(*divmod(int(limit), 60)) if limit.isdecimal() else limit
        if not self._has_template:
            self._parts_left = self.n
        return {
            "fixed": f"-N nbkit-engines\n-V\n-S /bin/sh\n-j oe\n-o {os.devnull}",
            "n": array * (self.n > 1),  # An array has two subjobs at least.
            "output_file": f"-j oe\n-o {self.output_file}" * self._has_template,
            "queue": self.queue and f"-q {self.queue}",
            "account": self.account and f"-A {self.account}",
            "timelimit": walltime and f"-l walltime={walltime}",
            "memory": self.memory and memory,
        }

    def ask(self) -> JobState | None:
        has_answered, report, complaint = run(["qstat", "-f", self.job_id])
        if "has finished" in complaint:  # Only PBS Professional says so. To Torque, -x means XML.
            return JobState(Phase.ENDED, _state(run(["qstat", "-x", "-f", self.job_id])[1]).words)
        if "Unknown Job" in complaint:
            return JobState(Phase.ENDED, "PBS no longer lists it")
        return _state(report) if has_answered else None

    @property
    def _has_template(self) -> bool:
        return bool(self.batch_template or self.batch_template_file)


def _state(report: str) -> JobState:
    # A long value goes on in the next line, after a tab.
    values = dict(re.findall(r"(?m)^ *(\w+) = (.*)$", report.replace("\n\t", "")))
    values = {name.lower(): value.strip() for name, value in values.items()}
    letter = values.get("job_state", "R")
    phase = next((phase for phase, letters in _PHASES.items() if letter in letters), Phase.RUNNING)
    status = f"exit status {values['exit_status']}" if "exit_status" in values else ""
    return JobState(phase, ", ".join(filter(None, [values.get("comment"), status])))
