"""Reads version strings such as `2.10.0a0+git1a2b`, `7.2.53211-9999`, `v6.4`."""

from __future__ import annotations

import re
from dataclasses import dataclass

Release = tuple[int, int]
# The minor of a version that was given as a major alone. The newest is the nearest to it.
ANY_MINOR = 10**6
# ROCm went from 7.14 to 10.0, and HIP did not. An installation says both, but an index only ROCm's.
_HIP_OF_ROCM = {(10, 0): (7, 15), (10, 1): (7, 16), (10, 2): (7, 17)}


def release(text: str | None) -> Release | None:
    """Major and minor, which is all that decides compatibility; None if there are none."""
    match = re.match(r"[\s\ufeff]*[vV]?([0-9]{1,6})\.([0-9]{1,6})", text or "")
    return (int(match[1]), int(match[2])) if match else None


def dotted(version: Release | None) -> str:
    return f"{version[0]}.{version[1]}".removesuffix(f".{ANY_MINOR}") if version else "unknown"


def fits(version: Release, wanted: Release) -> bool:
    return wanted in (version, (version[0], ANY_MINOR))


def is_rocm_number(version: Release) -> bool:
    """Whether a version that someone asks for can only be ROCm's, and not HIP's."""
    return version[0] >= 10


def named_version(version: Release) -> str:
    return f"{'ROCm' if is_rocm_number(version) else 'HIP'} {dotted(version)}"


@dataclass(frozen=True)
class RocmVersions:
    """The two versions of one ROCm release."""

    # None for a release that is not installed, and newer than any that we know.
    hip: Release | None
    rocm: Release

    @classmethod
    def of_rocm(cls, rocm: Release) -> RocmVersions:
        return cls(_HIP_OF_ROCM.get(rocm) if is_rocm_number(rocm) else rocm, rocm)

    @classmethod
    def of_hip(cls, hip: Release, recorded: str | None = None) -> RocmVersions:
        """`recorded` is ROCm's version, where an installation gives it."""
        known = next((rocm for rocm, its in _HIP_OF_ROCM.items() if its == hip), hip)
        return cls(hip, release(recorded) or known)

    @property
    def option(self) -> Release:
        """What to give --rocm for this release."""
        return self.rocm if is_rocm_number(self.rocm) or self.hip is None else self.hip

    def fits(self, wanted: Release) -> bool:
        return any(own and fits(own, wanted) for own in (self.hip, self.rocm))

    def distance(self, wanted: Release) -> tuple[int, ...]:
        """A key that sorts the nearest first, and the newer of two that are equally near.

        It is empty for another major version, which cannot replace the one that is wanted.
        """
        pairs = [(self.rocm, wanted)] if is_rocm_number(wanted) else []
        if self.hip and (wanted_hip := RocmVersions.of_rocm(wanted).hip):
            pairs.append((self.hip, wanted_hip))
        for rank, (own, other) in enumerate(pairs):
            if own[0] == other[0]:
                return (not self.fits(wanted), rank, abs(own[1] - other[1]), -own[1])
        return ()
