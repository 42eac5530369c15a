"""Write a policy for another controller, or a dataset for another trainer."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli.common import Result, add_output, check_replaceable, user_path
from bc_policy.errors import InputError, listing
from bc_policy.export import ONNX_INPUTS, POLICY_FORMATS, PREFIX

_FORMAT_OF_OPTION = {"prefix": "c", "onnx_input": "onnx"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=user_path, metavar="POLICY|DATASET")
    parser.add_argument(
        "--format",
        required=True,
        type=str.lower,
        help=f"for a policy: {listing(POLICY_FORMATS)}; "
        "for a dataset: lerobot, robomimic, npz, mat, txt",
    )
    add_output(parser, "OUTPUT", "the file or folder to write")
    parser.add_argument(
        "--prefix", metavar="NAME", help=f"begins each name in a C header; default: {PREFIX}"
    )
    parser.add_argument(
        "--onnx-input",
        choices=ONNX_INPUTS,
        help=f"the type that an ONNX graph takes; default: {ONNX_INPUTS[0]}",
    )


def run(arguments: Namespace) -> Result:
    from bc_policy.control.policy_file import is_policy, load_policy

    path, format, output = arguments.path, arguments.format, arguments.output
    options = {k: v for k in _FORMAT_OF_OPTION if (v := getattr(arguments, k)) is not None}
    for option in options:
        if format != _FORMAT_OF_OPTION[option]:
            raise InputError(
                f"--{option.replace('_', '-')} is only for --format {_FORMAT_OF_OPTION[option]}."
            )
    if is_policy(path) or format in ("c", "onnx"):
        from bc_policy.export.policies import export_policy

        check_replaceable(output, path)
        lines = export_policy(load_policy(path), format, output, **options)
    else:
        from bc_policy.data.sources import load_dataset
        from bc_policy.export.datasets import export_dataset

        lines = export_dataset(load_dataset(path), format, output)
    return Result({"output": str(output), "format": format, "notes": lines}, lines)
