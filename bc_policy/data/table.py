"""Named columns of numbers: what every source but a bag is read into."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bc_policy.data.footage import Reel
from bc_policy.errors import InputError, listing

MAX_NUMBERS = 2**28  # in one source
EXPORT_KEY = "bc_policy_export"  # under which an export describes itself

_NUMBERS = re.compile(r"(\d{1,6})(?:\s*[-:]\s*(\d{1,6}))?")


def check_size(numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise InputError(f"It holds {numbers} numbers, and the limit is {MAX_NUMBERS}.")


@dataclass
class Table:
    """A row for each frame, and the roles that the format gives to the columns.

    `joints` names the joint of each state column, and is empty if the state is not an arm's
    positions alone. `action` is what the source calls its action, and `commands` are other sets of
    columns that may be one; both follow the order of `joints` if they can.
    """

    name: str
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    episodes: np.ndarray | None = None  # a label for each row
    time: np.ndarray | None = None  # s
    clock: str = ""  # where the time came from
    state: list[str] = field(default_factory=list)
    joints: list[str] = field(default_factory=list)
    velocities: list[str] = field(default_factory=list)
    action: list[str] = field(default_factory=list)
    commands: list[list[str]] = field(default_factory=list)
    groups: dict[str, list[str]] = field(default_factory=dict)  # arrays, and their columns
    scales: dict[str, float] = field(default_factory=dict)  # to SI, for columns that state a unit
    unknown_units: dict[str, str] = field(default_factory=dict)  # as the headings state them
    indices: list[str] = field(default_factory=list)  # the columns that are clocks or episodes
    anonymous: bool = False  # whether the joints' names are made up
    lines: np.ndarray | None = None  # each row's line in a text file
    texts: dict[str, np.ndarray] = field(default_factory=dict)  # columns that are not all numbers
    export: dict[str, Any] | None = None  # an export's own description
    cameras: dict[str, Callable[[int, int], Reel]] = field(default_factory=dict)  # see `read_video`
    robot_type: str | None = None  # of a LeRobot dataset, and empty if that names none
    remarks: list[str] = field(default_factory=list)

    @property
    def frames(self) -> int:
        return len(next(iter(self.columns.values())))

    def add(self, group: str, array: np.ndarray, names: Sequence[str] = ()) -> None:
        """Add an array's columns. They are called `group[0]` and so on, unless they are named."""
        matrix = array.reshape(len(array), -1)
        if not len(names) == len(set(names)) == matrix.shape[1]:
            names = [f"{group}[{column}]" for column in range(matrix.shape[1])]
        self.groups[group] = list(names)
        self.columns |= dict(zip(names, matrix.T))

    def find(self, wanted: Sequence[str]) -> list[str]:
        """The columns meant by names in any letter case, by arrays, or by numbers such as 1-7."""
        names, found = list(self.columns), []
        known = {name: [name] for name in names} | self.groups
        folded = {name.lower(): columns for name, columns in known.items()}
        for word in wanted:
            span = _NUMBERS.fullmatch(word)
            if columns := known.get(word) or folded.get(word.lower()):
                found += columns
            elif span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(names):
                found += names[int(span[1]) - 1 : int(span[2] or span[1])]
            else:
                raise InputError(
                    f"It has no column {word!r}. Choose from: {listing(self.groups or names)}; "
                    f"or by number, from 1 to {len(names)}."
                )
        return found

    def changes(self, name: str) -> bool:
        """Return whether a column holds more than one value. An empty cell counts as a value."""
        values = self.texts[name].astype(str) if name in self.texts else self.columns[name]
        return bool(((values != values[0]) & ((values == values) | (values[0] == values[0]))).any())

    def where(self, row: int) -> str:
        return f"row {row} (counting from 0)" if self.lines is None else f"line {self.lines[row]}"

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        """These columns, which must hold a finite number in every row."""
        for name in names:
            if len(bad := np.flatnonzero(~np.isfinite(self.columns[name]))):
                value = (self.texts.get(name, self.columns[name]))[bad[0]]
                held = "no number (it is empty or NaN)" if value != value else repr(str(value))
                cut = " Is the file cut short?" * bool(bad[0] == self.frames - 1)
                fix = f"Correct or delete that row.{cut}"
                if len(bad) > 1:
                    fix = (
                        f"{len(bad)} of its {self.frames} rows are like that. Correct or delete "
                        "them, or choose other columns with --state, --action or --time."
                    )
                raise InputError(
                    f"Column {name} holds {held} in {self.where(bad[0])}, where a number is "
                    f"needed. {fix}"
                )
        return np.column_stack([self.columns[name] for name in names]).astype(float)
