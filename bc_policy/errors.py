"""What users are told when their input, or their installation, is at fault."""

import errno
import re
import sys
from collections.abc import Callable, Iterable

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130

# Control characters, line separators, and the marks that reorder what follows them.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_EXTRAS = {
    "PIL": "vision",
    "av": "video",
    "gymnasium": "sim",
    "joblib": "sim",
    "h5py": "formats",
    "matplotlib": "plot",
    "mujoco": "sim",
    "onnx": "onnx",
    "onnxruntime": "vision",
    "onnxscript": "vision",
    "pandas": "formats",
    "pinocchio": "kinematics",
    "pyarrow": "formats",
    "rclpy": "ros",
    "torch": "torch",
    "zarr": "formats",
}


class InputError(ValueError):
    """A file, name or value cannot be used. The message names the cause and the way out."""


def printable(text: str) -> str:
    """Spell out control characters, as in `\\x1b`, so that a terminal shows one line of text.

    Names come from users' files, so all that is shown on a terminal goes through this.
    """
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def listing(names: Iterable[object], most: int = 40) -> str:
    """Join names for a message."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more if texts else "none"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def check_choice(what: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not among the choices, and list them."""
    valid = list(choices)
    if value not in valid:
        raise InputError(f"Unknown {what} {value!r}. Choose from: {listing(valid)}.")


def run_program(name: str, program: Callable[[], int]) -> int:
    """Run a command or node, turning each expected failure into one line and an exit status."""
    try:
        return program()
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except InputError as error:
        message = str(error)
    except MemoryError as error:
        message = f"There is not enough memory for this input. {error}".strip()
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        if error.errno in _NO_ROOM:
            message += " Free some space, or write to another disk."
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        extra = "ros" if module.endswith(("_msgs", "_srvs", "_interfaces")) else _EXTRAS.get(module)
        if extra is None:
            raise
        message = f'This needs {module}. In the bc_policy folder, run: pip install ".[{extra}]"'
    print(f"{name}: {printable(message)}", file=sys.stderr)
    return EXIT_BAD_INPUT
