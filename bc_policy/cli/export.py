"""Write a policy for another controller, or a dataset for another trainer."""

from argparse import ArgumentParser, Namespace
from functools import partial

from bc_policy.cli._outputs import OutputKind, check_output
from bc_policy.cli.common import Result, add_output, user_path
from bc_policy.errors import InputError, check_choice, listing
from bc_policy.export import DATASET_FORMATS, FOLDER_FORMATS, ONNX_INPUTS, POLICY_FORMATS, PREFIX

_FORMAT_OF_OPTION = {"prefix": "c", "onnx_input": "onnx"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=user_path, metavar="POLICY|DATASET")
    parser.add_argument(
        "--format",
        required=True,
        type=str.lower,
        help=f"for a policy: {listing(POLICY_FORMATS)}; for a dataset: {listing(DATASET_FORMATS)}",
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
    from bc_policy.export.earlier import is_dataset_export, is_policy_export

    path, format, output = arguments.path, arguments.format, arguments.output
    options = {k: v for k in _FORMAT_OF_OPTION if (v := getattr(arguments, k)) is not None}
    for option in options:
        if format != _FORMAT_OF_OPTION[option]:
            raise InputError(
                f"--{option.replace('_', '-')} is only for --format {_FORMAT_OF_OPTION[option]}."
            )
    if is_policy(path) or format in ("c", "onnx"):
        from bc_policy.export.policies import export_policy

        check_choice("format for a policy:", format, POLICY_FORMATS)
        earlier = partial(is_policy_export, format=format)
        check_output(output, OutputKind(f"a policy's {format} export", earlier), arguments)
        lines = export_policy(load_policy(path), format, output, **options)
    else:
        from bc_policy.data.sources import load_dataset
        from bc_policy.export.datasets import export_dataset
        from bc_policy.export.robomimic_config import config_path, is_unedited_config

        check_choice("format for a dataset:", format, DATASET_FORMATS)
        earlier = partial(is_dataset_export, format=format)
        name = f"a dataset's {format} export, as it was written"
        check_output(output, OutputKind(name, earlier, format in FOLDER_FORMATS), arguments)
        if format == "robomimic":
            config = OutputKind("an export's config, as it was written", is_unedited_config)
            check_output(config_path(output), config, arguments)
        lines = export_dataset(load_dataset(path), format, output)
    return Result({"output": str(output), "format": format, "notes": lines}, lines)
