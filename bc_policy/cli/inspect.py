"""Describe a dataset or a policy, and say what is wrong with it."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli.common import Result, user_path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=user_path, metavar="DATASET|POLICY")


def run(arguments: Namespace) -> Result:
    from bc_policy.control.policy_file import is_policy, load_policy
    from bc_policy.data.sources import load_dataset
    from bc_policy.report.summaries import describe_data, describe_policy

    if is_policy(arguments.path):
        return Result(*describe_policy(load_policy(arguments.path)))
    return Result(*describe_data(load_dataset(arguments.path)))
