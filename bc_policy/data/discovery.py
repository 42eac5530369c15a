"""Finds the sources in a folder and its subfolders, and names whatever is left out."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from bc_policy.data import bag
from bc_policy.data.kinds import kind_by_name, kind_of
from bc_policy.data.table import EXPORT_KEY
from bc_policy.errors import InputError, listing
from bc_policy.files import array_names

MAX_ENTRIES = 250_000  # files and folders that are looked at under one folder

_READABLE = (
    "a dataset folder, a ROS 2 or ROS 1 bag, a LeRobot folder, a zarr replay buffer, an HDF5, CSV, "
    ".npz or .mat file, Phi_tilde.txt, or a folder of such files"
)
_SET_ASIDE = re.compile(
    r"(^|[^a-z])(discard(ed)?|fail(s|ed|ures?)?|bad|reject(s|ed)?|trash|old|backups?|macosx)"
    r"($|[^a-z])",
    re.IGNORECASE,
)
_NUMBER = re.compile(rb"[-+]?\.?\d[-+\d.:eETZ]*")
_HEAD_BYTES = 2**18
_NAMED = 10  # paths in one line
_ASIDE = "Left out as set aside, unless it is given by name"
_UNKNOWN = "Left out as no recording"
_OTHER_KIND = "Left out as another kind of recording, unless it is given by name"
_INNER = "Left out as lying within another source, unless it is given by name"

Source = tuple[str, Path]  # the kind, as `kind_of` gives it, and the path


def find_sources(paths: Iterable[Path]) -> tuple[list[Source], list[str]]:
    """Return each source once, in natural order, and lines that name what else the folders hold."""
    sources: dict[Path, Source] = {}
    left_out: dict[Path, str] = {}
    subfolders: list[Path] = []
    given = [path.parent if path.name == bag.METADATA else path for path in paths]
    for path in given:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give {_READABLE}.")
        found = [(kind, path)] if (kind := kind_of(path)) else _search(path, left_out)
        if not found:
            held = f" It holds: {listing(left_out, _NAMED)}." if left_out and path.is_dir() else ""
            raise InputError(
                f"{path} is not a kind of recording that can be read.{held} Give {_READABLE}."
            )
        for kind, place in found:
            if place != path and place.parent != path:
                subfolders.append(place.parent)
            left_out |= dict.fromkeys(_recordings_within(kind, place), _INNER)
            source = place.parent if kind == "text" else place
            sources.setdefault(source.resolve(), (kind, source))

    reasons: dict[str, list[Path]] = {}
    if subfolders:
        reasons["Subfolders are read too"] = list(dict.fromkeys(subfolders))
    for path, reason in left_out.items():
        if path not in given:
            reasons.setdefault(reason, []).append(path)
    notes = [f"{reason}: {listing(names, _NAMED)}." for reason, names in reasons.items()]
    return list(sources.values()), notes


def _search(top: Path, left_out: dict[Path, str]) -> list[Source]:
    """The sources under a folder. A subfolder that has none is left out as a whole."""
    found, others = [], []
    pending, seen, entries = [top] if top.is_dir() else [], set(), 0
    while pending:
        path = pending.pop()
        if path != top and (kind := _recording_kind(path)):
            found.append((kind, path))
        elif not path.is_dir():
            others.append(path)
        elif path != top and _SET_ASIDE.search(path.name):
            left_out[path] = _ASIDE
        elif (real := path.resolve()) not in seen:  # a link may lead back up
            seen.add(real)
            inside = [p for p in path.iterdir() if not p.name.startswith((".", EXPORT_KEY))]
            if (entries := entries + len(inside)) > MAX_ENTRIES:
                raise InputError(
                    f"{top} holds more files than the limit, {MAX_ENTRIES}. "
                    "Give the recordings themselves."
                )
            pending += sorted(inside, key=lambda p: (bag.natural_order(p), p), reverse=True)

    unlike = _unlike_the_rest(top, found)
    left_out |= dict.fromkeys(unlike, _OTHER_KIND)
    found = [(kind, path) for kind, path in found if path not in unlike]
    used = {top, *(parent for _, path in found for parent in path.parents)}
    for path in others:
        outermost = next(place for place in (path, *path.parents) if place.parent in used)
        left_out[outermost] = _UNKNOWN
    return found


def _unlike_the_rest(top: Path, found: list[Source]) -> dict[Path, str]:
    """The .txt tables and the subfolders' sources that are not of the folder's own kinds.

    They are most often made from its recordings, as a bag's export to CSV is.
    """
    texts = {path for kind, path in found if kind == "csv" and path.suffix.lower() == ".txt"}
    plain = [(kind, path) for kind, path in found if path not in texts]
    own = {kind for kind, path in plain if path.parent == top} or {kind for kind, _ in plain}
    return {path: kind for kind, path in found if own and kind not in own}


def _recording_kind(path: Path) -> str:
    """As `kind_of`, but empty for the notes, policies and documents that lie beside recordings."""
    kind = kind_of(path)
    if kind == "csv" and path.suffix.lower() == ".txt" and not _is_table(path):
        return ""
    if kind == "npz":
        names = {name.lower() for name in array_names(path)}
        if "header" in names or not (kind_by_name(path) or names & {"actions", "a"}):
            return ""
    return kind


def _is_table(file: Path) -> bool:
    """Whether most lines at the start of a text file are mostly numbers."""
    with file.open("rb") as text:
        lines = text.read(_HEAD_BYTES).replace(b"\0", b"").splitlines()
    rows = [cells for line in lines[:200] if (cells := re.findall(rb'[^\s,;|"]+', line))]
    counts = [sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) for cells in rows]
    numeric = sum(count > 1 and 2 * count >= len(cells) for count, cells in zip(counts, rows))
    return numeric > 1 and 2 * numeric > len(rows)


def _recordings_within(kind: str, source: Path) -> Iterator[Path]:
    """The recordings in a source's own folder that its reader does not look at."""
    if kind not in ("bag", "dataset", "lerobot"):
        return
    top = source / "episodes" if kind == "dataset" else source
    for place, folders, files in islice(os.walk(top), MAX_ENTRIES):
        parent, own = Path(place), place == str(top)
        inner = [name for name in sorted(folders) if kind_of(parent / name)]
        yield from (parent / name for name in inner)
        folders[:] = sorted(set(folders) - {*inner, "meta", "videos", "images"})
        for name in sorted(files):
            found = "" if name.startswith(".") else kind_by_name(Path(name))
            if (
                found
                and not (own and kind in (found, "dataset"))
                and _recording_kind(parent / name)
            ):
                yield parent / name
