"""The limits that Linux control groups, of version 1 or 2, put on a container or a batch job."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def memory_limits(root: Path) -> list[int]:
    """In bytes, from this process's group and those above it. ``root`` holds ``proc`` and the mounts."""
    values = []
    for folder in _folders(root, "memory"):
        values += [_read(folder / "memory.max"), _read(folder / "memory.limit_in_bytes")]
        # Version 1 also reports the limit of groups that lie above a container's mount.
        values += re.findall(r"^hierarchical_memory_limit (\d+)", _read(folder / "memory.stat"), re.MULTILINE)
    return [int(value) for value in values if value.isdigit()]


def cpu_quotas(root: Path) -> list[float]:
    """In cores, from this process's group and those above it."""
    quotas = []
    for folder in _folders(root, "cpu"):
        version_1 = f"{_read(folder / 'cpu.cfs_quota_us')} {_read(folder / 'cpu.cfs_period_us')}"
        # A group with no quota has "max" or -1 in place of the first number.
        if numbers := re.fullmatch(r"(\d+) ([1-9]\d*)", _read(folder / "cpu.max") or version_1):
            quotas.append(int(numbers[1]) / int(numbers[2]))
    return quotas


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's group and of its ancestors, wherever ``controller`` may be mounted."""
    groups = {}
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        # Version 2 has one hierarchy, whose list of controllers is empty.
        if not controllers:
            groups["cgroup2"] = PurePosixPath(group)
        elif controller in controllers.split(","):
            groups["cgroup"] = PurePosixPath(group)
    for line in _read(root / "proc/self/mountinfo").splitlines():
        mount, _, filesystem = (part.split(" ") for part in line.partition(" - "))
        kind, options = filesystem[0], filesystem[-1].split(",")
        if kind in groups and (kind == "cgroup2" or controller in options):
            mounted_group, mount_point = map(_unescape, mount[3:5])
            below = _path_below(groups[kind], mounted_group)
            yield from (root / mount_point.lstrip("/") / level for level in (below, *below.parents))


def _path_below(group: PurePosixPath, mounted_group: str) -> PurePosixPath:
    """A container may be told its group's path on the host, while the mount shows that group as its top."""
    if group.is_relative_to(mounted_group) and ".." not in group.parts:
        return group.relative_to(mounted_group)
    return PurePosixPath()


def _unescape(path: str) -> str:
    """The table of mounts writes a space or a backslash as three octal digits."""
    return re.sub(r"\\([0-7]{3})", lambda digits: chr(int(digits[1], 8)), path)


def _read(path: Path) -> str:
    """The text of a file; empty if this system, version or group has none."""
    try:
        return path.read_text("utf-8", "surrogateescape").strip()
    except OSError:
        return ""
