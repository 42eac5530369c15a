"""Finds the arguments that were meant for a launch file, among all of launch's configurations.

launch keeps one table of configurations. It holds a parent's own arguments and every earlier
include's, and does not record who set what. The includes that enclose a file are therefore read
from the call stack, on which launch visits each entity within its parent.
"""

import inspect
from collections.abc import Collection, Iterator

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, SetLaunchConfiguration
from launch.logging import get_logger
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions

from launch import LaunchContext, LaunchDescription, LaunchDescriptionEntity, SomeSubstitutionsType

# Without these, the nodes would drive the real arm.
SAFEGUARDS = ("sim", "dry_run")
_TAKEN = "bc_policy_took_"  # marks a safeguard as an earlier include's, and not a parent's


def _text(context: LaunchContext, value: SomeSubstitutionsType) -> str:
    return perform_substitutions(context, normalize_to_list_of_substitutions(value))


def _enclosing_entities() -> Iterator[LaunchDescriptionEntity]:
    """Innermost first. The last include is that of the `ros2 launch` command itself."""
    frame = inspect.currentframe()
    while frame := frame.f_back:
        if frame.f_code.co_name == "visit_all_entities_and_collect_futures":
            yield frame.f_locals["entity"]


def _claimed(
    context: LaunchContext, entity: LaunchDescriptionEntity, ours: Collection[tuple[str, str]]
) -> Iterator[str]:
    """The names that other launch files declare or set, at any depth within an entity."""
    if isinstance(entity, DeclareLaunchArgument) and (entity.name, entity.description) not in ours:
        yield entity.name
    elif isinstance(entity, SetLaunchConfiguration):
        yield _text(context, entity.name)
    conditional = [sub for _, subs in entity.describe_conditional_sub_entities() for sub in subs]
    for sub in (*entity.describe_sub_entities(), *conditional):
        yield from _claimed(context, sub, ours)


def given_arguments(
    context: LaunchContext, declared: list[DeclareLaunchArgument]
) -> dict[str, str]:
    """Return the value of each declared argument, or "" where none was given.

    An argument counts if it is passed to this file's include. One that is passed further out, as
    on a parent's command line, counts only if no launch file in between has that name as its own.
    """
    names = [argument.name for argument in declared]
    ours = [(argument.name, argument.description) for argument in declared]
    given: dict[str, str] = {}
    claimed: set[str] = set()
    included = False
    for entity in _enclosing_entities():
        if isinstance(entity, IncludeLaunchDescription):
            for spelt, value in reversed(list(entity.launch_arguments)):  # the last one wins
                name = _text(context, spelt)
                if not included:
                    if name not in names:  # or `smi:=true` would drive the real arm
                        raise ValueError(
                            f"Unknown argument {name!r}. Choose from: {', '.join(names)}."
                        )
                    given[name] = context.launch_configurations[name]
                elif name in names and name not in claimed and name not in given:
                    given[name] = _text(context, value)
            included = True
        elif included and isinstance(entity, LaunchDescription):
            claimed.update(_claimed(context, entity, ours))
    if not included:  # a program runs this description by itself
        given = context.launch_configurations
    _check_left_out(context, [name for name in names if name not in given], claimed)
    context.launch_configurations.update(
        {_TAKEN + name: "" for name in SAFEGUARDS if name in given}
    )
    return {name: given.get(name, "") for name in names}


def _check_left_out(context: LaunchContext, names: list[str], claimed: set[str]) -> None:
    """Say which of a parent's values are not taken, and refuse to drop a safeguard."""
    table = context.launch_configurations
    for name in names:
        parents = name in claimed or _TAKEN + name not in table
        if name in SAFEGUARDS and parents and table.get(name, "").lower() == "true":
            raise ValueError(
                f"The including launch file has {name}:=true, and bc_policy does not take a "
                f"parent's arguments. Pass {name} to the include, as true or false."
            )
    if ignored := [name for name in names if name in claimed and table.get(name)]:
        get_logger("bc_policy").info(f"Not passed to the include, so unused: {', '.join(ignored)}.")
