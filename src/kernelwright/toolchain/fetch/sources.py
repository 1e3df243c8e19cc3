"""Where toolchains come from, and in which order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

from kernelwright.base.versions import ANY_MINOR, Release
from kernelwright.machine.system import distribution
from kernelwright.toolchain.fetch import amd, debian, pip_sdk
from kernelwright.toolchain.fetch.model import FetchContext, Sources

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
) -> list[Sources]:
    """Groups to try in turn. A later group has only versions that are further from `wanted`.

    Debian is first in its group, since it is the only source whose real packages have been run.
    """

    from_debian = partial(debian.candidates, mirrors.debian, mirrors.debian_keyring, work)
    from_amd = partial(amd.candidates, mirrors.amd, mirrors.amd_key, work)
    from_sdk = partial(pip_sdk.candidates, mirrors.sdk_index or pip_sdk.INDEX, archs, work)
    packages: Sources = {"Debian": from_debian, "AMD's repository": from_amd}
    sdks: Sources = {"AMD's pip SDK": from_sdk}
    addresses = mirrors.debian, mirrors.amd, mirrors.sdk_index
    if any(addresses):
        return [dict(compress((packages | sdks).items(), addresses))]
    if distribution() != "debian":
        del packages["Debian"]
    sdks["AMD's older pip SDK"] = partial(pip_sdk.candidates, pip_sdk.OLD_INDEX, archs, work)
    if wanted[0] < _FIRST_SDK[0]:
        return [packages]
    wants_packages = wanted < _FIRST_SDK or wanted == (_FIRST_SDK[0], ANY_MINOR)
    return [packages, sdks] if wants_packages else [sdks, packages]
