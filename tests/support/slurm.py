"""A real Slurm of one node, with its own key, ports and folder."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.files import script, write_files
from support.processes import eventually
from support.tools import unavailable

SETTINGS = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TaskProlog={folder}/prolog
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
MpiDefault=none
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=1 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES
"""


def free_ports(count):
    with ExitStack() as stack:
        servers = (
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        )
        return [server.getsockname()[1] for server in servers]


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or unavailable(f"{name} is not installed")


@contextmanager
def daemon(name, *words, env):
    with subprocess.Popen([program(name), *words], env=env) as child:
        try:
            yield
        finally:
            child.terminate()


@contextmanager
def cluster(job_variables):
    """Yields the variable that leads Slurm's commands here. Its jobs get `job_variables`."""
    with ExitStack() as stack:
        # Not under pytest's folder, whose path is too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        host, user = socket.gethostname().partition(".")[0], getpass.getuser()
        files = {
            "slurm.conf": SETTINGS.format(folder=folder, host=host, user=user, ports=free_ports(2)),
            "gres.conf": "Name=gpu File=/dev/null\n",
            "munge.key": os.urandom(128),
        }
        write_files(folder, files)
        script(
            folder / "prolog", "\n".join(f"echo export {n}={v}" for n, v in job_variables.items())
        )
        own = {"SLURM_CONF": str(folder / "slurm.conf")}
        env = os.environ | own
        # From 24.05 on, Slurm wants cgroups of its own unless it is told not to.
        if subprocess.check_output([program("srun"), "-V"], env=env).split()[1] >= b"24":
            write_files(folder, {"cgroup.conf": "CgroupPlugin=disabled\n"})
        paths = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        stack.enter_context(
            daemon("munged", "-Ff", f"--socket={folder}/munge.socket", *paths, env=env)
        )
        eventually((folder / "munge.socket").exists)
        stack.enter_context(daemon("slurmctld", "-D", env=env))
        stack.enter_context(daemon("slurmd", "-D", env=env))
        state = ["sinfo", "--noheader", "--format=%t"]
        eventually(lambda: subprocess.run(state, env=env, capture_output=True).stdout == b"idle\n")
        yield own
