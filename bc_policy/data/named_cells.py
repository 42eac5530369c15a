"""Gives each joint its own columns, in a table that has the joints' names in its cells."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from bc_policy.data.column_names import words_of
from bc_policy.data.table import Table
from bc_policy.errors import InputError, listing

_JOINT = re.compile(r"joint|name|jointname")
_ELEMENT = re.compile(r"(.*?[^\W\d_])[\s._/\[]*(\d{1,4})\]?(\s*[(\[].*[)\]])?")
_ARRAYS = ("position", "velocity", "effort")  # of a JointState, in its order


def echo_headings(row: list[str]) -> list[str]:
    """Return headings for a JointState that `ros2 topic echo --csv` printed, or else none."""
    stamped = len(row) > 4 and row[0].isdigit() and row[1].isdigit()
    names = [bool(re.match(r"(?!(nan|inf)$)[^\W\d]", cell)) for cell in row[3:]]
    count = sum(names)
    if not (stamped and count and all(names[:count]) and len(names) / count in (2, 3, 4)):
        return []
    arrays = ("name", *_ARRAYS)[: len(names) // count]
    return ["sec", "nanosec", "frame_id", *(f"{a}{n}" for a in arrays for n in range(count))]


def name_columns(table: Table, names: list[str]) -> tuple[list[str], list[str]]:
    """Return what the columns `names` have become, and the joints that the cells name, if any."""
    for name in table.texts:
        if _JOINT.fullmatch("".join(words_of(name))):
            return _widen(table, name, [other for other in names if other != name])
    arrays: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if element := _ELEMENT.fullmatch(name):
            arrays[element[1] + (element[3] or "")][int(element[2])] = name
    for stem, elements in arrays.items():
        if words_of(stem)[-1] in ("name", "names") and set(elements.values()) <= set(table.texts):
            alike = {s: e for s, e in arrays.items() if s != stem and e.keys() == elements.keys()}
            return _label(table, elements, alike, names)
    return names, []


def _labels(table: Table, name: str) -> np.ndarray:
    return np.char.strip(table.texts[name].astype(str))


def _label(
    table: Table, elements: dict[int, str], arrays: dict[str, dict[int, str]], names: list[str]
) -> tuple[list[str], list[str]]:
    """Rename `position0` after the joint in `name0`, which may be another from row to row."""
    labels = np.column_stack([_labels(table, name) for name in elements.values()])
    joints, order = labels[0].tolist(), np.argsort(labels, axis=1)
    ordered = np.take_along_axis(labels, order, axis=1)
    if len(set(joints)) < len(joints):
        raise InputError(f"It names a joint twice in {table.where(0)}: {listing(joints)}.")
    if len(odd := np.flatnonzero((ordered != ordered[0]).any(axis=1))):
        raise InputError(
            f"It names the joints {listing(joints)} in {table.where(0)}, but others in "
            f"{table.where(odd[0])}. Keep only one publisher's rows, or import the bag itself."
        )
    places = order[:, np.argsort(order[0])]
    replaced, added = set(elements.values()), []
    for stem, array in arrays.items():
        old, new = [array[index] for index in elements], [f"{j}.{stem}" for j in joints]
        cells = [table.texts.get(name, table.columns[name]) for name in old]
        if any(name in table.texts for name in old):
            table.texts |= dict(zip(new, np.take_along_axis(np.column_stack(cells), places, 1).T))
        values = np.column_stack([table.columns[name] for name in old])
        table.add(stem, np.take_along_axis(values, places, axis=1), new)
        replaced |= set(old)
        added += new
    table.columns = {name: v for name, v in table.columns.items() if name not in replaced}
    return [*added, *(name for name in names if name not in replaced)], joints


def _widen(table: Table, joint: str, names: list[str]) -> tuple[list[str], list[str]]:
    """Turn a row for each joint into a row for each frame."""
    assert table.lines is not None
    labels = _labels(table, joint)
    rows = {label: np.flatnonzero(labels == label) for label in pd.unique(labels)}
    if len({len(found) for found in rows.values()}) > 1:
        counts = listing((f"{label} has {len(found)}" for label, found in rows.items()), 12)
        raise InputError(f"Each joint needs a row in every frame, but {counts}. Is it cut short?")
    first = next(iter(rows.values()))
    wide = {f"{label}.{name}": (name, found) for name in names for label, found in rows.items()}
    table.columns = {new: table.columns[name][found] for new, (name, found) in wide.items()}
    table.texts = {
        new: table.texts[n][found] for new, (n, found) in wide.items() if n in table.texts
    }
    table.groups = {name: [f"{label}.{name}" for label in rows] for name in names}
    table.lines = table.lines[first]
    table.time = None if table.time is None else table.time[first]
    table.episodes = None if table.episodes is None else table.episodes[first]
    return list(wide), list(map(str, rows))
