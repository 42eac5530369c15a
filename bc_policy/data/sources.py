"""Opens whatever holds demonstrations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bc_policy.control.urdf import read_urdf
from bc_policy.data import bag, folder
from bc_policy.data.align import align, choose_state_topic
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.data.gripper import recorded_gripper
from bc_policy.data.npz import read_npz
from bc_policy.errors import InputError
from bc_policy.files import PathLike, array_names

_KINDS = "a dataset folder, a ROS 2 bag (a folder, .mcap or .db3), or an .npz of states and actions"


@dataclass(frozen=True)
class ImportOptions:
    """The options of `bc_policy import`. Whatever is left empty is found in the source."""

    urdf: str = ""  # a path
    tip_link: str = ""
    topic: str = ""
    action_topic: str = ""
    state: Sequence[str] = ()
    action: Sequence[str] = ()


@dataclass
class Imported:
    """A dataset, and a line for each source that says what was taken from it."""

    dataset: Dataset
    taken: list[str] = field(default_factory=list)


def load_dataset(path: PathLike) -> Dataset | Matrices:
    """Open a dataset folder, or any file that `bc_policy import` reads without options."""
    source = _existing(path)
    if folder.is_dataset(source):
        return folder.read_dataset(source)
    if source.suffix.lower() == ".npz":
        return read_npz(source)
    return import_sources([source], ImportOptions()).dataset


def import_sources(paths: Iterable[PathLike], options: ImportOptions) -> Imported:
    """Make one episode of each bag. The first one decides the joints."""
    imported = None
    for source in map(_existing, paths):
        if not bag.is_bag(source):
            raise InputError(
                f"{source} is not a kind of recording that can be read. Give {_KINDS}."
            )
        recording = bag.read_bag(source)
        if imported is None:
            stream = recording.joint_states[choose_state_topic(recording, options.topic)]
            urdf = read_urdf(options.urdf) if options.urdf else recording.urdf
            tip_link = options.tip_link or recording.metadata.get("tip_link", "")
            imported = Imported(
                _arm(urdf, tip_link, options.state, stream.names, stream.main_names)
            )
            imported.dataset.action_space = recording.metadata.get("action_space", "joint_velocity")
            imported.dataset.gripper = recorded_gripper(recording)
        dataset = imported.dataset
        aligned = align(
            recording,
            dataset,
            options.topic,
            options.action_topic,
            options.action,
        )
        if not aligned.episode.moves:
            raise InputError(
                f"{source} holds no demonstration: the arm never moves in its "
                f"{aligned.episode.duration:.1f} s."
            )
        dataset.episodes.append(aligned.episode)
        imported.taken.append(
            f"{source.name}: the state is {aligned.state_topic}; "
            f"the action is {aligned.action_origin}."
        )
    assert imported is not None
    return imported


def _existing(path: PathLike) -> Path:
    source = Path(path).expanduser()
    if not source.exists():
        raise InputError(f"{source} does not exist. Give {_KINDS}.")
    return source


def _arm(
    urdf: str, tip_link: str, chosen: Sequence[str], names: list[str], default: list[str]
) -> Dataset:
    if not urdf:
        if tip_link:
            raise InputError("--tip-link needs the robot's description too: add --urdf FILE.")
        return Dataset(list(chosen or default), [])
    from bc_policy.control.robot import Robot

    robot = Robot(urdf, tip_link, among=chosen or names)
    return Dataset(robot.joints, [], urdf, robot.tip_link)


def holds_demonstrations(file: Path) -> bool:
    """Whether a file is a recording or a part of a dataset."""
    file = file.resolve()
    if file.suffix in bag.SUFFIXES or file.name == "metadata.yaml" or folder.owns(file):
        return True
    return "actions" in map(str.lower, array_names(file))
