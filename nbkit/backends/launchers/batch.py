"""Engines as a batch job: submits it, follows it, says why it ended, and cancels it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ipyparallel.cluster import launcher as ipp
from traitlets import Any as AnyValue
from traitlets import Unicode, default

from nbkit.backends.launchers.news import EXITED, Log, News, log_path
from nbkit.errors import ClusterError, InputError
from nbkit.files import existing_file

_SUBMIT_SECONDS = 120
_COMMAND_SECONDS = 15
# A new job is asked after every second and an old one this often, to spare the scheduler.
_MOST_SECONDS_UNASKED = 10
_SECONDS_TO_END = 8


class Phase(IntEnum):
    """Where a job stands. One of several parts is as far as the least of them."""

    RUNNING = 0
    QUEUED = 1
    ENDING = 2
    ENDED = 3


class JobState(NamedTuple):
    """A job's phase, and the scheduler's own words for it."""

    phase: Phase
    words: str = ""


def run(command: list[str], seconds: float = _COMMAND_SECONDS, **options: Any) -> tuple[bool, str, str]:
    """Run a scheduler's command. Return whether it succeeded, its output, and its complaints."""
    options.setdefault("stdin", subprocess.DEVNULL)
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=seconds, **options)
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, "", str(error)
    return done.returncode == 0, done.stdout.strip(), done.stderr.strip()


class BatchJob(ipp.BatchEngineSetLauncher):
    """A job of any batch system that ipyparallel knows, with ipyparallel's script."""

    system: ClassVar[str] = "Batch"

    @default("output_file")
    def _default_log(self) -> str:
        return log_path(f"{self.system.lower()}-{self.cluster_id}")

    @classmethod
    def check_options(cls, options: dict[str, Any]) -> None:
        """Refuse options with which no job could be submitted, and put the others into their plain form."""
        program = (options.get("submit_command") or cls.submit_command.default())[0]
        if not program:
            raise InputError("This launcher needs submit_command=, delete_command= and batch_template=.")
        if template := options.get("batch_template_file"):
            options["batch_template_file"] = str(existing_file(template))
        if shutil.which(program) is None:
            raise ClusterError(
                f"The {cls.system} launcher needs {program}, which is not on PATH. "
                "Run this on a host that can submit jobs, or load your site's module."
            )

    @classmethod
    def other_hosts(cls, options: dict[str, Any]) -> list[str]:
        """The hosts that the job may get, if it is known that this one is not among them."""
        return []

    def ask(self) -> JobState | None:
        """What the scheduler says of the job, if it can be asked and answers."""
        return None

    def is_fault(self, line: str) -> bool:
        """Whether a line of the log says that some engines have ended."""
        return line.startswith(EXITED)

    def job_arguments(self) -> list[str]:
        """What names the job to the scheduler's commands."""
        return [self.job_id]

    def submit_environment(self) -> dict[str, str]:
        return {**os.environ, **self.get_env()}

    def start(self, n: int = 1) -> str:
        self.batch_file = str(Path(self.profile_dir, self.batch_file_name))
        is_the_users = any("output_file" in self.config[name] for name in self.section_names())
        self._log = Log(self.output_file, is_kept=is_the_users)
        self._log.create()
        self._faults: list[str] = []
        self._state: JobState | None = None
        self._parts_left = 1
        self.write_batch_script(n)
        with Path(self.batch_file).open("rb") as script:
            is_taken, *said = run(self.args, _SUBMIT_SECONDS, stdin=script, env=self.submit_environment())
        if not is_taken:
            raise ClusterError(f"{self.system} did not take the job. {' '.join(filter(None, said))}".strip())
        self._submitted = self._next_question = time.monotonic()
        return str(self.notify_start(self.parse_job_id(said[0])))

    def news(self) -> News:
        """How the job is doing. Once it has ended, raise with the cause."""
        faults = list(filter(self.is_fault, self._log.new_lines()))
        if faults:
            time.sleep(1)  # The rest of the job may be about to follow.
            faults += filter(self.is_fault, self._log.new_lines())
            self._parts_left -= sum(line.startswith(EXITED) for line in faults)
        if faults or time.monotonic() >= self._next_question:
            self._follow()
        name, state = f"{self.system} job {self.job_id}", self._state
        words = f" ({state.words})" if state and state.words else ""
        if state and state.phase == Phase.QUEUED:
            return News(f"{name} is queued{words}", self._faults[:], logs=[self.output_file])
        if state and state.phase >= Phase.ENDING:
            raise ClusterError(self._log.explain(f"{name} has ended{words}.{self._advice(state)}"))
        if self._parts_left <= 0:
            raise ClusterError(self._log.explain(f"{name} has ended: its engines have exited."))
        if faults:
            self._faults.append(self._log.explain(f"{name} has lost engines ({faults[0]})."))
        return News(
            None if state else f"{name} is queued or starting", self._faults[:], (), [self.output_file]
        )

    def stop(self) -> None:
        if self.job_id:
            run([*self.delete_command, *self.job_arguments()], env=self.submit_environment())
            self._await_end()
        with suppress(OSError):
            Path(self.batch_file).unlink()
        self._log.discard()

    def get_output(self, remove: bool = False) -> str:
        return self._log.tail()

    def _follow(self) -> None:
        self._state = self.ask() or self._state
        if self._state and (self._state.phase == Phase.ENDING or self._parts_left <= 0):
            self._await_end()
        now = time.monotonic()
        self._next_question = now + min(1 + (now - self._submitted) / 10, _MOST_SECONDS_UNASKED)

    def _await_end(self) -> None:
        """Wait a little for the job's last state, which has the cause. A job may also go back to the queue."""
        deadline = time.monotonic() + _SECONDS_TO_END
        while (state := self.ask()) and time.monotonic() < deadline:
            self._state = state
            if state.phase in (Phase.QUEUED, Phase.ENDED):
                return
            time.sleep(0.5)

    def _advice(self, state: JobState) -> str:
        if re.search("time.?out|time.?limit|walltime", state.words, re.IGNORECASE):
            return " It reached its time limit. Finished work is kept: run again, or raise timelimit=."
        if re.search(r"out.of.memory|resource \w*mem", state.words, re.IGNORECASE):
            return " It ran out of memory. Finished work is kept: raise memory=, and run again."
        if not self._log.tail() and "CANCELLED" not in state.words:
            return f" It wrote no log. If it had started, its hosts may not see {self._log.path.parent}."
        return ""


class ScriptedJob(BatchJob):
    """A job whose script nbkit writes, so that every option reaches it. A template may give its body."""

    directive: ClassVar[str]

    account = Unicode(config=True, help="The account to charge.")
    timelimit = AnyValue("", config=True, help="Minutes, or a time as the scheduler writes it.")
    memory = Unicode(config=True, help="For each engine, such as '4G'.")
    options = Unicode(config=True, help="Further options of the command that submits.")

    @classmethod
    def check_options(cls, options: dict[str, Any]) -> None:
        for name in {"queue", "account", "qos", "timelimit"} & set(options):
            options[name] = "" if options[name] is None else str(options[name])
            if re.search(r"""[\s"']""", options[name]):
                raise InputError(f"{name} must be one word, not {options[name]!r}.")
        if (memory := options.pop("memory", None)) is not None:
            if not (size := re.fullmatch(r"(\d+) ?([MGT])I?B?", str(memory).upper())):
                raise InputError(f"memory must be a whole size such as '4G' or '500M', not {memory!r}.")
            options["memory"] = size[1] + size[2]
        if isinstance(options.get("options"), list | tuple):
            options["options"] = "\n".join(map(str, options["options"]))
        super().check_options(options)

    def directives(self) -> dict[str, str]:
        """The scheduler's options, each under the name by which a template may place it itself."""
        raise NotImplementedError

    def command(self) -> str:
        """The line of the script that runs the engines."""
        return shlex.join(self.program + self.program_args)

    def write_batch_script(self, n: int = 1) -> None:
        self.n = n
        file = self.batch_template_file
        template = self.batch_template or (Path(file).read_text(encoding="utf-8") if file else "")
        further = [line.strip().removeprefix(self.directive).strip() for line in self.options.splitlines()]
        directives = {**self.directives(), "options": "\n".join(further)}
        if template:
            wanted = [
                name for name in directives if getattr(self, name, "") and f"{{{name}}}" not in template
            ]
            directives = {name: directives[name] for name in wanted if name != "n"}
        lines = [
            f"{self.directive} {line}" for text in directives.values() for line in text.splitlines() if line
        ]
        first, _, rest = (self._filled(template) if template else self._body()).lstrip().partition("\n")
        # A later directive overrides an earlier one, so the template's own come last.
        lines = [first, *lines] if first.startswith("#!") else ["#!/bin/sh", *lines, first]
        script = Path(self.batch_file)
        script.touch(0o700)  # It holds the cluster's key.
        script.write_text("\n".join([*lines, rest]), encoding="utf-8")

    def _filled(self, template: str) -> str:
        settings = {name: getattr(self, name) for name in self.trait_names(config=True)}
        values = {**settings, **self.context, "environment_json": json.dumps(self.get_env())}
        try:
            return str(self.formatter.format(template, **values | self.namespace))
        except Exception as error:
            raise InputError(
                f"The batch template cannot be filled in: {error}. Write {{{{ for a {{."
            ) from error

    def _body(self) -> str:
        # PBS would hand the output over only after the job, and sites differ in the variables that they pass on.
        exports = [f"export {name}={shlex.quote(value)}" for name, value in self.get_env().items()]
        start = [f"exec >>{shlex.quote(self.output_file)} 2>&1", f"cd {shlex.quote(str(Path.cwd()))}"]
        end = ["status=$?", f'echo "{EXITED} $status"', "exit $status"]
        return "\n".join(["#!/bin/sh", *start, *exports, self.command(), *end, ""])


class SGEJob(BatchJob, ipp.SGEEngineSetLauncher):
    system = "SGE"


class LSFJob(BatchJob, ipp.LSFEngineSetLauncher):
    system = "LSF"

    def find_args(self) -> list[str]:
        return list(self.submit_command)  # bsub reads a script's directives only from its input.


class HTCondorJob(BatchJob, ipp.HTCondorEngineSetLauncher):
    system = "HTCondor"
