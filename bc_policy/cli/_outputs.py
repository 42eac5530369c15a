"""The one rule for every option that writes: it replaces only an earlier output of its kind."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from bc_policy.errors import InputError

_OUTPUT_OPTIONS = ("output", "html", "video")
_FILES_AS_TEXT = ("urdf", "randomise", "calibration", "names")  # inputs that are not parsed as Path


class OutputKind(NamedTuple):
    """What an option writes. `recognises` tells an earlier one by its content, never its name."""

    name: str
    recognises: Callable[[Path], bool]
    is_folder: bool = False


def _is_policy(path: Path) -> bool:
    from bc_policy.control.policy_file import FORMAT
    from bc_policy.files import array_start

    return f'"format": "{FORMAT}"'.encode() in array_start(path, "header")


POLICY = OutputKind("a policy file", _is_policy)
# Recordings cannot be made again, so even an earlier dataset is kept.
NEW_FOLDER = OutputKind("an empty folder", lambda path: False, is_folder=True)


def check_output(path: Path, kind: OutputKind, arguments: Namespace) -> None:
    """Refuse an output that would lose something or cannot be written. Call it before slow work.

    `--force` lifts the rule, except for a part of a dataset, a folder that bc_policy did not make,
    and an input of the command that is of another kind.
    """
    from bc_policy.data import folder

    target = _real(path)
    if folder.owns(target) or folder.owns(target / "any"):
        raise InputError(
            f"{path} is a part of a dataset, and is never replaced. Choose another name."
        )
    if target.is_dir() and not kind.is_folder:
        raise InputError(f"{path} is a folder. Name a file to write.")
    if (path.exists() or target.exists()) and not (target.is_file() or target.is_dir()):
        raise InputError(f"{path} is a device, a pipe or a socket. Name a file to write.")
    if not (folder.is_vacant(target) or (target.is_file() and not target.stat().st_size)):
        _check_replaceable(path, kind, arguments)
    try:
        TemporaryFile(dir=next(above for above in target.parents if above.exists())).close()
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. Choose another place."
        ) from error


def _check_replaceable(path: Path, kind: OutputKind, arguments: Namespace) -> None:
    target, inputs = _real(path), list(_inputs(arguments))
    same_kind = kind.recognises(target)
    if any(map(target.samefile, inputs)):
        if not (same_kind and arguments.force):
            otherwise = ", or add --force to replace it" if same_kind else ""
            raise InputError(f"{path} is an input of this command. Choose another name{otherwise}.")
    elif any(target in given.parents for given in inputs):
        raise InputError(f"{path} holds an input of this command. Choose another name.")
    elif same_kind:
        return
    elif any(given in target.parents for given in inputs):
        raise InputError(f"{path} is a part of an input of this command. Choose another name.")
    elif target.is_dir() and not _is_own_folder(target):
        raise InputError(
            f"{path} already exists, and is a folder of other files, which is never replaced. "
            "Choose another name."
        )
    elif not arguments.force:
        raise InputError(
            f"{path} already exists and is not {kind.name}, so it is never replaced without "
            "--force. Choose another name, or add --force."
        )


def _is_own_folder(path: Path) -> bool:
    from bc_policy.data.folder import FORMAT, MANIFEST
    from bc_policy.export.earlier import MARKER
    from bc_policy.files import file_start

    return FORMAT.encode() in file_start(path / MANIFEST) or (path / MARKER).is_file()


def _inputs(arguments: Namespace) -> Iterator[Path]:
    for option, given in vars(arguments).items():
        for value in given if isinstance(given, list) else [given]:
            is_path = isinstance(value, Path) or (value and option in _FILES_AS_TEXT)
            if is_path and option not in _OUTPUT_OPTIONS and os.path.exists(_real(value)):
                yield _real(value)


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
