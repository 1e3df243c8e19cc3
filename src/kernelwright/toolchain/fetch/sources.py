"""Where toolchains come from, and in which order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from kernelwright.base.versions import ANY_MINOR, Release
from kernelwright.machine.system import distribution
from kernelwright.toolchain.fetch import amd, debian, pip_sdk
from kernelwright.toolchain.fetch.model import FetchContext, ToolchainSource

# AMD's releases up to 7.2 are packages. From this one on they are a pip SDK.
_FIRST_SDK = (7, 9)


@dataclass(frozen=True)
class Mirrors:
    """Where the user says to download from. If any is set, no other source is used."""

    debian: str | None = None
    debian_keyring: str | None = None
    amd: str | None = None
    amd_key: str | None = None
    sdk_index: str | None = None


def source_groups(
    wanted: Release, mirrors: Mirrors, archs: Sequence[str], work: FetchContext
) -> list[list[ToolchainSource]]:
    """Groups to try in turn. A later group has only versions that are further from `wanted`.

    Debian is first in its group, since it is the only source whose real packages have been run.
    """

    def sdk(name: str, index: str) -> ToolchainSource:
        return ToolchainSource(name, partial(pip_sdk.candidates, index, archs, work))

    from_debian = ToolchainSource(
        "Debian", partial(debian.candidates, mirrors.debian, mirrors.debian_keyring, work)
    )
    from_amd = ToolchainSource(
        "AMD's repository", partial(amd.candidates, mirrors.amd, mirrors.amd_key, work)
    )
    from_index = sdk("AMD's pip SDK", mirrors.sdk_index or "")
    pairs = (from_debian, mirrors.debian), (from_amd, mirrors.amd), (from_index, mirrors.sdk_index)
    if chosen := [source for source, mirror in pairs if mirror]:
        return [chosen]
    packages = [from_debian, from_amd] if distribution() == "debian" else [from_amd]
    sdks = [sdk("AMD's pip SDK", pip_sdk.INDEX), sdk("AMD's older pip SDK", pip_sdk.OLD_INDEX)]
    if wanted[0] < _FIRST_SDK[0]:
        return [packages]
    wants_packages = wanted < _FIRST_SDK or wanted == (_FIRST_SDK[0], ANY_MINOR)
    return [packages, sdks] if wants_packages else [sdks, packages]
