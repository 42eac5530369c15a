"""What the formats that hold named arrays, with a row a frame, have in common."""

import math
import re
from collections.abc import Iterable, Sequence

from bc_policy.data.options import ImportOptions
from bc_policy.data.table import Table, check_size
from bc_policy.errors import InputError

MAX_ARRAY_COLUMNS = 100_000  # in one array
MAX_UNWRITTEN = 2**20  # numbers in an array that has a shape, but was not stored in full
CLOCKS = ("time", "timestamp", "timestamps")

_POSITIONS = re.compile(r"(.*joint_)pos|(robot_joint)")


def check_shapes(shapes: Iterable[tuple[str, Sequence[int]]]) -> None:
    """Refuse arrays that are past the limits, by their names and the shapes that they claim."""
    numbers = 0
    for name, shape in shapes:
        numbers += math.prod(shape)
        if (width := math.prod(shape[1:])) > MAX_ARRAY_COLUMNS:
            raise InputError(
                f"Its {name} has {width} columns, and the limit is {MAX_ARRAY_COLUMNS}. "
                "An array needs a row for each frame."
            )
    check_size(numbers)


def read_clock(table: Table, options: ImportOptions) -> bool:
    """Set the table's time from the array that holds it in seconds, and say if there is one."""
    if clock := options.time or next((key for key in CLOCKS if key in table.groups), ""):
        table.time, table.clock = table.matrix(table.find([clock]))[:, 0], f"{clock}, in s"
    return bool(clock)


def assign_joints(table: Table, state: Sequence[str], options: ImportOptions) -> None:
    """Make the table an arm's if the arrays of its state are joint positions, and velocities."""
    positions = velocities = ""
    for key in state:
        if key in table.groups and (match := _POSITIONS.fullmatch(key)):
            positions, velocities = key, f"{match[1] or match[2] + '_'}vel"
            break
    if options.joints or (positions and set(state) <= {positions, velocities}):
        table.state = table.groups[positions] if positions else table.state
        table.joints = [f"joint_{number + 1}" for number in range(len(table.state))]
        table.velocities, table.anonymous = table.groups.get(velocities, []), True
