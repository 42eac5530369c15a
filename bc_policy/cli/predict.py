"""Compute a policy's action for each row of a matrix of states."""

import io
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bc_policy.cli._outputs import OutputKind, check_output
from bc_policy.cli.common import Result, add_output, user_path
from bc_policy.errors import InputError

_MARK = b"actions from bc_policy predict"  # a second array in the file, which `np.load` leaves


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", type=user_path, metavar="POLICY")
    parser.add_argument(
        "states", type=user_path, metavar="STATES.npy", help="one state, or a row for each"
    )
    add_output(parser, "ACTIONS.npy", "the file to write")


def run(arguments: Namespace) -> Result:
    import numpy as np

    from bc_policy.control.policy_file import load_policy
    from bc_policy.files import DAMAGED_ARRAY, as_matrix, file_end, staged

    policy = load_policy(arguments.policy)
    try:
        with arguments.states.open("rb") as file:
            states = np.lib.format.read_array(file, allow_pickle=False)
    except DAMAGED_ARRAY as error:
        raise InputError(f"{arguments.states} is not an .npy file of numbers ({error}).") from error
    single = states.shape == (len(policy.inputs),)
    states = as_matrix(states[None] if single else states, str(arguments.states))

    def predicted() -> np.ndarray:
        policy.reset()
        return policy(states)[0] if single else policy(states)

    def is_earlier(path: Path) -> bool:
        """Release 0.2 left no mark, so only their values tell its actions from recorded ones."""
        if file_end(path).endswith(_MARK):
            return True
        try:
            held = np.lib.format.open_memmap(path, "r")
        except DAMAGED_ARRAY:
            return False
        alike = held.dtype == float and held.size == len(states) * len(policy.outputs)
        return alike and np.allclose(held.ravel(), predicted().ravel(), rtol=1e-9, atol=1e-12)

    check_output(arguments.output, OutputKind("an output of predict", is_earlier), arguments)
    content = io.BytesIO()  # NumPy's own writes to a file lose the cause of a failure
    np.save(content, predicted())
    np.save(content, np.array(_MARK))
    with staged(arguments.output) as draft:
        draft.write_bytes(content.getbuffer())
    return Result({"rows": len(states)}, [f"Wrote {len(states)} actions to {arguments.output}."])
