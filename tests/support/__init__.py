"""What the tests share. Import from the modules: the names below are about to go."""

# ruff: noqa: F401
from support.files import REPOSITORY, script, write_files
from support.git import Clone
from support.libraries import device_sections, value_in
from support.processes import eventually, processes_in
from support.project import INVOKE, TOOL, Project, Run, finish, in_terminal, without_root
from support.sources import KERNEL, MODULE, kernel, stage_file
from support.stand_ins import (
    amd_machine,
    faulty_compiler,
    publish,
    stand_in_rocm,
    stand_in_torch,
    stop_torchs_load_after_hipify,
)
from support.tools import unavailable

torch_posing_as, rocm_posing_as = stand_in_torch, stand_in_rocm
