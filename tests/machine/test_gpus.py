import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelwright.base.errors import Failure
from kernelwright.knowledge.backends import ROCM
from kernelwright.machine import gpus, visibility
from kernelwright.machine.gpus import Selection
from kernelwright.machine.kfd import KfdNode
from kernelwright.machine.visibility import CUDA, HIP, ORDINAL, ROCR
from support.sources import kernel
from support.stand_ins import amd_machine, stand_in_torch

ARCHS = ["gfx942", "gfx942", "gfx90a", "gfx950", "gfx942"]
NODES = [KfdNode(arch, f"GPU-a{i}00000000000000", i + 1) for i, arch in enumerate(ARCHS)]
ENTRIES = [
    *"0123457",
    "-1",
    "",
    " 1",
    "x",
    "GPU-a",
    "GPU-a1",
    "GPU-XX",
    *(node.uuid for node in NODES),
]
LISTS = st.lists(st.sampled_from(ENTRIES), max_size=5).map(",".join)


def visible(**env):
    names = {"rocr": ROCR, "hip": HIP, "cuda": CUDA}
    found = visibility.visible_nodes(NODES, {names[key]: value for key, value in env.items()})
    return [NODES.index(node) for _, node in found]


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"hip": ""}, []),
        ({"rocr": "", "hip": "0"}, []),
        ({"rocr": "1", "hip": "1"}, []),
        ({"rocr": "3,1", "hip": "1"}, [1]),
        ({"cuda": "2,3"}, [2, 3]),
        ({"hip": "4", "cuda": "2,3"}, [4]),
        ({"hip": "1,1,0"}, [1, 0]),
        ({"rocr": "1,1,0"}, [1]),
        ({"hip": "1, 2"}, [1]),
        ({"hip": "1,9,2"}, [1]),
        ({"rocr": "GPU-a3,0"}, [3, 0]),
        ({"rocr": "GPU-a"}, []),
        ({"rocr": "0", "hip": NODES[1].uuid}, []),
    ],
)
def test_the_variables_layer_as_in_the_runtime(env, expected):
    assert visible(**env) == expected


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from([ROCR, HIP, CUDA, ORDINAL]), LISTS),
    st.builds(
        Selection,
        st.sampled_from(["", "gfx942", "gfx94X", "gfx950-dcgpu"]),
        st.sampled_from(["all", "unique"]),
        st.sampled_from(["single", "all"]),
        st.integers(0, 2),
    ),
    st.booleans(),
)
def test_no_selection_leaves_the_allocation(env, selection, topology_is_known):
    allowed = visibility.visible_nodes(NODES, env)
    names = (
        [str(i) for i, _ in allowed]
        if topology_is_known
        else visibility.entries(ROCM, len(allowed), env)
    )
    listed = [
        gpus.Gpu(ROCM, n.arch, n.uuid, name) for (_, n), name in zip(allowed, names, strict=True)
    ]
    try:
        chosen = gpus.select(listed, selection)
    except Failure:
        return
    after = {k: v for k, v in {**env, **gpus.environment_for(chosen)}.items() if v is not None}
    reached = [node for _, node in visibility.visible_nodes(NODES, after)]
    assert reached
    assert set(reached) <= {node for _, node in allowed}
    assert ORDINAL not in after
    if topology_is_known:
        assert [node.uuid for node in reached] == [gpu.name for gpu in chosen]


def test_a_family_is_no_substring():
    assert gpus.in_family("gfx942", "gfx94X-dcgpu")
    assert not gpus.in_family("gfx90a", "gfx90")
    assert not gpus.in_family("gfx1100", "gfx11X")


@pytest.fixture(scope="module")
def cpu_torch(tmp_path_factory):
    return stand_in_torch(tmp_path_factory.mktemp("site"), cuda=None)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("words", "entries"),
    [
        ([], "2"),
        (["--offset", "1"], "3"),
        (["--policy", "all"], "2,3,1"),
        (["--policy", "all", "--query", "unique"], "2,1"),
        (["--family", "gfx90a"], "1"),
    ],
)
def test_the_task_selects_from_the_kfd_topology(project, tmp_path, cpu_torch, words, entries):
    machine = amd_machine(tmp_path, [90402, 90010, 90402, 90402]) | cpu_torch
    run = project.run(
        "env.gpus", *words, **machine, CUDA_VISIBLE_DEVICES="2,1,3", GPU_DEVICE_ORDINAL=0
    )
    assert run.check("env.gpus:selected")["data"]["environment"] == {
        HIP: entries,
        CUDA: entries,
        ORDINAL: None,
    }


def test_auto_builds_for_the_gpu_that_a_rocm_torch_can_use(project, tmp_path, rocm, rocm_torch):
    env = amd_machine(tmp_path, [90010]) | rocm_torch
    project.write({"csrc/a.cu": kernel(), "csrc/b.cpp": "int one() { return 1; }\n"})
    run = project.configure('backends = ["rocm", "cpu"]').run("build.full", "--no-verify", **env)
    assert run.code == 0, run
    assert [(a["archs"], a["cross"]) for a in run.report["artifacts"]] == [(["gfx90a"], False)]


def test_an_amd_gpu_that_torch_cannot_use_is_never_a_quiet_cross_build(project, tmp_path, rocm):
    run = project.write({"csrc/a.cu": kernel()}).run("build.each", **amd_machine(tmp_path, [90402]))
    assert (run.report["status"], run.codes) == ("warn", ["wrong-torch"])
