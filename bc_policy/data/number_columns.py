"""Turns any message, of rclpy or of `rosbags`, into named columns of numbers.

Joints are told apart by name, not by place.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import MISSING, fields
from itertools import islice
from typing import Any

import numpy as np

from bc_policy.control.sensors import MAX_COLUMNS

_NO_READINGS = ("header", "layout", "structure_needs_at_least_one_member")
_NAME_LISTS = ("name", "joint_names", "interface_names")
_LISTEN_S = 1.0  # for the joints of every publisher on a topic


def _numbers(
    value: Any, path: str = "", by_name: bool = True, names: Sequence[str] = ()
) -> Iterator[tuple[str, float]]:
    """Every number in a message, by its path. Covariances and text say nothing of the state."""
    if isinstance(value, int | float | np.number | np.bool_):
        yield path, float(value)
    elif (parts := _fields(value)) is not None:
        names = _names_in(value) or names
        for field in parts:
            if field not in _NO_READINGS and "covariance" not in field:
                inner = f"{path}.{field}".lstrip(".")
                yield from _numbers(getattr(value, field), inner, by_name, names)
    elif not isinstance(value, str | bytes):
        # A trajectory's points follow one another in time, however many joints it has.
        named = by_name and len(value) <= len(names) and not path.endswith("points")
        for label, item in zip(names if named else range(len(value)), value):
            yield from _numbers(item, f"{path}.{label}", by_name, () if named else names)


def _fields(value: Any) -> Iterable[str] | None:
    """The names of a message's fields, or None for any other value."""
    if hasattr(value, "get_fields_and_field_types"):
        return value.get_fields_and_field_types()
    if hasattr(value, "__msgtype__"):  # its constants are the fields that have a default
        return [field.name for field in fields(value) if field.default is MISSING]
    return None


def _names_in(message: Any) -> Sequence[str]:
    """Names that are blank or repeated tell no joints apart."""
    for field in _NAME_LISTS:
        names = getattr(message, field, None)
        if isinstance(names, list) and all(names) and len(set(names)) == len(names):
            return names
    return ()


def _table(message: Any, by_name: bool) -> dict[str, float]:
    return dict(islice(_numbers(message, by_name=by_name), MAX_COLUMNS + 1))


class NumberColumns:
    """Gathers one topic's readings, under the expected `columns` or else under those it finds.

    Named joints may come in any order, among others, and in several messages. `carried` has every
    column that was seen, such as `position.finger`. Expected columns that name no joint, such as
    `position.0`, belong to the joints that have those places in the first message.
    """

    def __init__(self, columns: tuple[str, ...] = ()) -> None:
        self.carried: dict[str, None] = {}
        self._columns = self._sources = columns
        self._unread: dict[str, float] = {}
        self._finite: set[str] = set()
        self._named: bool | None = None
        self._since = math.inf

    @property
    def absent(self) -> list[str]:
        """The expected columns that no message has had, if any has named its joints."""
        return [source for source in self._sources if self._named and source not in self.carried]

    def add(self, message: Any) -> None:
        """Take note of a deserialised message."""
        numbers = _table(message, by_name=True)
        if self._named is None and numbers:
            places = tuple(_table(message, by_name=False))
            self._named = places != tuple(numbers)
            if places == self._columns:
                self._sources = tuple(numbers)
        if not self._named:
            self._unread = numbers
        else:
            self._unread |= numbers
            self.carried |= dict.fromkeys(numbers)
            if not self._columns:
                self._finite.update(key for key, value in numbers.items() if math.isfinite(value))

    def reading(self, now: float) -> dict[str, float] | None:
        """Return each column's newest number, or None until all have news. `now` is in s."""
        if not self._named:
            return self._unread
        if not self._columns:
            self._since = min(self._since, now)
            if now - self._since < _LISTEN_S:
                return None
            # ros2_control fills a field with NaN where it has no such interface.
            self._columns = self._sources = tuple(sorted(self._finite))
        if not all(source in self._unread for source in self._sources):
            return None
        numbers, self._unread = self._unread, {}
        return {column: numbers[source] for column, source in zip(self._columns, self._sources)}
