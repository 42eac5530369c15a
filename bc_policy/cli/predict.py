"""Compute a policy's action for each row of a matrix of states."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli.common import Result, add_output, check_replaceable, user_path
from bc_policy.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", type=user_path, metavar="POLICY")
    parser.add_argument(
        "states", type=user_path, metavar="STATES.npy", help="one state, or a row for each"
    )
    add_output(parser, "ACTIONS.npy", "the file to write")


def run(arguments: Namespace) -> Result:
    import numpy as np

    from bc_policy.control.policy_file import load_policy
    from bc_policy.files import DAMAGED_ARRAY, as_matrix, staged

    check_replaceable(arguments.output, arguments.policy, arguments.states)
    policy = load_policy(arguments.policy)
    try:
        with arguments.states.open("rb") as file:
            states = np.lib.format.read_array(file, allow_pickle=False)
    except DAMAGED_ARRAY as error:
        raise InputError(f"{arguments.states} is not an .npy file of numbers ({error}).") from error
    single = states.shape == (len(policy.inputs),)
    actions = policy(as_matrix(states[None] if single else states, str(arguments.states)))
    with staged(arguments.output) as draft, draft.open("wb") as file:
        np.save(file, actions[0] if single else actions)
    return Result({"rows": len(actions)}, [f"Wrote {len(actions)} actions to {arguments.output}."])
