"""Test hosts: namespaces of this machine, each with its own name, address and processes, and real daemons."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import nbkit
from tests.support import alive, wait_until

CHECKOUT = Path(nbkit.__file__).parents[1]
_PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/home", "/root", "/run", "/dev/shm")
# What stands for the software that is installed on every host.
_SOFTWARE = (sys.prefix, sys.base_prefix, CHECKOUT)


def require(*programs):
    missing = [name for name in ("ip", "unshare", "nsenter", *programs) if not shutil.which(name)]
    if missing or os.geteuid() != 0:
        pytest.skip(f"needs root and {', '.join(missing or programs)} to make test hosts")
    if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces")


class Host:
    """Its first process reads a pipe from this one, so it ends with the tests, even if they are killed."""

    def __init__(self, name, address):
        self.name, self.address = name, address
        spaces = ["--net", "--uts", "--ipc", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        self._holder = subprocess.Popen(
            ["unshare", *spaces, "bash", "-c", f"hostname {name}; echo; read"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._holder.stdout.readline()
        [self.init] = psutil.Process(self._holder.pid).children()
        self._enter = ["nsenter", f"--target={self.init.pid}", "--net", "--uts", "--ipc", "--mount", "--pid"]

    def run(self, script):
        return subprocess.check_output([*self._enter, "sh", "-ec", script], text=True)

    def start(self, command):
        """Run a daemon, as a child of the host's first process."""
        self.run(f"{command} </dev/null >/dev/null 2>&1 &")

    def commands(self):
        """The command lines of its processes."""
        lines = []
        for process in alive(self.init.children(recursive=True)):
            try:
                lines.append(" ".join(process.cmdline()))
            except psutil.Error:
                continue
        return lines

    def hide_files(self, *more):
        """Give it empty folders of its own, but for the software that may be installed in them."""
        for folder in [Path(each) for each in (*_PRIVATE_FOLDERS, *more)]:
            kept = [Path(each) for each in _SOFTWARE if Path(each).is_relative_to(folder)]
            staged = [(each, Path("/mnt", each.relative_to(folder))) for each in kept]
            binds = "".join(f"mkdir -p '{to}'; mount --bind '{each}' '{to}'; " for each, to in staged)
            self.run(
                f"test -d '{folder}' || exit 0; mount -t tmpfs none /mnt; {binds}mount --rbind /mnt '{folder}'"
            )

    def files(self):
        """What its own folders hold, the software aside."""
        skip = " ".join(f"-path '{each}' -prune -o" for each in _SOFTWARE)
        return set(self.run(f"find /tmp /var/tmp /home /root /dev/shm {skip} -print").splitlines())

    def close(self):
        self._holder.communicate()


@contextmanager
def network(number, names):
    """Yield this machine's address and some hosts. Their network, of RFC 2544's range for tests, leads nowhere."""
    here, *addresses = (
        f"198.19.{os.getpid() % 250}.{16 * number + each}" for each in range(1, len(names) + 2)
    )
    switch, hosts = Host("switch", None), [Host(*each) for each in zip(names, addresses, strict=True)]
    try:
        switch.run("ip link add hub type bridge; ip link set hub up")
        link = f"nk{number}x{os.getpid()}"
        plug = f"type veth peer name port netns {switch.init.pid}"
        subprocess.run(
            f"ip link add {link} {plug} && ip address add {here}/28 dev {link} && ip link set {link} up",
            shell=True,
            check=True,
        )
        switch.run("ip link set port name here; ip link set here master hub up")
        table = "".join(f"{host.address} {host.name}\\n" for host in hosts)
        for host in hosts:
            subprocess.run(f"ip link add eth0 netns {host.init.pid} {plug}", shell=True, check=True)
            switch.run(f"ip link set port name {host.name}; ip link set {host.name} master hub up")
            host.run(
                f"ip address add {host.address}/28 dev eth0; ip link set eth0 up; ip link set lo up; "
                f"mount -t tmpfs none /mnt; printf '127.0.0.1 localhost\\n{table}' > /mnt/hosts; "
                "mount --bind /mnt/hosts /etc/hosts"
            )
        yield here, hosts
    finally:
        for host in [*hosts, switch]:
            host.close()


def wait_for_port(host, port):
    def is_open():
        with socket.socket() as trial:
            trial.settimeout(1)
            return trial.connect_ex((host.address, port)) == 0

    wait_until(is_open)


def start_sshd(hosts, folder):
    """Give the hosts files of their own and an sshd each. Return the ssh arguments that log in to them."""
    for key in ("user", "host"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    settings = (
        "HostKey /run/host\nAuthorizedKeysFile /run/user.pub\nStrictModes no\nUsePAM no\nPidFile none\n"
    )
    (folder / "sshd_config").write_text(settings)
    for host in hosts:
        host.hide_files(folder.parent)
        host.run("mkdir /run/sshd")
        for name in ("host", "user.pub", "sshd_config"):
            shutil.copy(folder / name, f"/proc/{host.init.pid}/root/run")
        host.start(f"{shutil.which('sshd')} -D -f /run/sshd_config")
        wait_for_port(host, 22)
    (folder / "known_hosts").write_text(f"* {(folder / 'host.pub').read_text()}")
    names = "".join(f"Host {host.name}\n  HostName {host.address}\n" for host in hosts)
    keys = (
        f"Host *\nIdentityFile {folder}/user\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known_hosts\n"
    )
    (folder / "ssh_config").write_text(names + keys)
    return ["-F", str(folder / "ssh_config")]


def start_slurm(hosts, folder):
    """Make the hosts nodes of one core each, which share this machine's files. Return the path of slurm.conf."""
    head, munge = hosts[0], folder / "munge.socket"
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    nodes = "".join(
        f"NodeName={host.name} NodeAddr={host.address} CPUs=1 RealMemory=4000\n" for host in hosts
    )
    (folder / "slurm.conf").write_text(
        f"ClusterName=test\nSlurmctldHost={head.name}({head.address})\nSlurmUser=root\nAuthInfo=socket={munge}\n"
        f"StateSaveLocation={folder}/state\nSlurmdSpoolDir={folder}/spool-%n\nMailProg=/bin/true\n"
        f"SlurmctldPidFile={folder}/slurmctld.pid\nSlurmdPidFile={folder}/slurmd-%n.pid\n"
        f"SlurmctldLogFile={folder}/slurmctld.log\nSlurmdLogFile={folder}/slurmd-%n.log\n"
        "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMpiDefault=none\nReturnToService=2\n"
        "SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU_Memory\nDefMemPerCPU=500\n"
        "SlurmdParameters=config_overrides\nSchedulerParameters=sched_interval=1,batch_sched_delay=0\n"
        f"{nodes}PartitionName=short Nodes=ALL Default=YES MaxTime=240\n"
    )
    files = " ".join(f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
    head.start(f"munged --foreground --force --socket={munge} {files}")
    wait_until(munge.exists)
    configured = f"SLURM_CONF={folder}/slurm.conf"
    head.start(f"{configured} slurmctld -D -c")
    wait_for_port(head, 6817)
    for host in hosts:
        host.start(f"{configured} slurmd -D -N {host.name}")
    return folder / "slurm.conf"
