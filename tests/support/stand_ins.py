"""Stand-ins for hardware and software that are not available here, and for faults."""

import subprocess
import zipfile
from pathlib import Path

from support.files import script, write_files

_ONE_GPU = """
cuda.is_available, cuda.device_count = lambda: True, lambda: 1
cuda.get_device_properties = lambda _: type("Gpu", (), dict(name="A GPU", gcnArchName="ARCH:xnack-"))
"""


def faulty_compiler(path, action):
    """A C++ compiler that does `action` when asked to compile, and is otherwise the real one."""
    return script(path, f'case "$*" in *" -c "*) {action};; esac\nexec c++ "$@"')


def amd_machine(root, versions, *, driver=True):
    """The files of a machine with these GPUs (90402 is a gfx942); returns the variable for it."""
    nodes = "sys/devices/virtual/kfd/kfd/topology/nodes"
    files = {f"{nodes}/0/properties": "cpu_cores_count 64\nsimd_count 0\n"}
    for number, version in enumerate(versions, 1):
        files[f"dev/dri/renderD{127 + number}"] = ""
        files[f"{nodes}/{number}/properties"] = (
            f"simd_count 1216\ngfx_target_version {version}\n"
            f"drm_render_minor {127 + number}\nunique_id {(0xA0 + number) << 56}\n"
        )
    write_files(root, {**files, **({"dev/kfd": ""} if driver else {})})
    return {"_KERNELWRIGHT_SYSTEM_ROOT": str(root)}


def stand_in_torch(site, *, sees=None, **versions):
    """The real torch under other version strings, for a build that is not available here.

    `sees` is the target of a GPU that it lists, though it cannot compute there.
    """
    import torch

    real, copy = Path(torch.__file__).parent, site / "torch"
    (copy / "lib").mkdir(parents=True)
    for entry in (*real.iterdir(), *(real / "lib").iterdir()):
        if entry.name not in ("__init__.py", "version.py", "lib", "__pycache__"):
            (copy / entry.relative_to(real)).symlink_to(entry)
    # A CUDA wheel looks for its libraries beside itself.
    if (real.parent / "nvidia").is_dir():
        (site / "nvidia").symlink_to(real.parent / "nvidia")
    lines = "".join(f"{name} = {value!r}\n" for name, value in versions.items())
    (copy / "version.py").write_text((real / "version.py").read_text() + "\n" + lines)
    targets = '_C._cuda_getArchFlags = lambda: "gfx90a gfx942"' if versions.get("hip") else ""
    changes = [targets, _ONE_GPU.replace("ARCH", sees) if sees else ""]
    (copy / "__init__.py").write_text("\n".join([(real / "__init__.py").read_text(), *changes]))
    if versions.get("hip"):
        for name in ("libc10_hip.so", "libtorch_hip.so"):
            command = ["c++", "-shared", "-x", "c++", "/dev/null", "-o", copy / "lib" / name]
            subprocess.run(command, check=True)
    return {"PYTHONPATH": str(site)}


def stop_torchs_load_after_hipify(monkeypatch):
    """Make torch's extension builder act as on ROCm, and compile nothing."""
    from torch.utils import cpp_extension
    from torch.utils.hipify import hipify_python

    hipify_python.HIPIFY_FINAL_RESULT.clear()
    changes = {
        "IS_HIP_EXTENSION": True,
        "JIT_EXTENSION_VERSIONER": cpp_extension.ExtensionVersioner(),
        **dict.fromkeys(("ROCM_HOME", "HIP_HOME"), "/opt/rocm"),
        "_write_ninja_file_and_build_library": lambda *_, **__: None,
        "_import_module_from_library": lambda *_, **__: None,
    }
    for name, value in changes.items():
        monkeypatch.setattr(cpp_extension, name, value)


def stand_in_rocm(root, real, hip, version, *, has_hipcc=True):
    """The real ROCm under other versions, for a release that is not available here."""
    major, minor = hip.split(".")
    numbers = f"HIP_VERSION_MAJOR={major}\nHIP_VERSION_MINOR={minor}\nHIP_VERSION_PATCH=0\n"
    write_files(root, {"share/hip/version": numbers, ".info/version": version})
    (root / "bin").mkdir()
    for name in ("amdgcn", "include", "lib", "llvm", *(["bin/hipcc"] if has_hipcc else [])):
        (root / name).symlink_to(real / name)
    return root


def publish(index, name, version, files, metadata=""):
    """Add a wheel to a folder that pip can use as an index."""
    wheel = index / name / f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{info}/METADATA", head + metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in files))
        for path, text in files.items():
            archive.writestr(path, text)
    links = (f'<a href="{each.name}">{each.name}</a>' for each in wheel.parent.glob("*.whl"))
    (wheel.parent / "index.html").write_text("\n".join(links))
