"""Describe a dataset or a policy, and say what is wrong with it."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli._outputs import OutputKind, check_output
from bc_policy.cli.common import Result, add_force, user_path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=user_path, metavar="DATASET|POLICY")
    parser.add_argument(
        "--html", type=user_path, metavar="FILE", help="also write one page, with plots"
    )
    add_force(parser)


def run(arguments: Namespace) -> Result:
    from bc_policy.control.policy_file import is_policy, load_policy
    from bc_policy.data.sources import load_dataset
    from bc_policy.report.summaries import describe_data, describe_policy

    path, html = arguments.path, arguments.html
    if html:
        from bc_policy.report.data_page import data_page
        from bc_policy.report.page import is_page
        from bc_policy.report.policy_page import policy_page

        check_output(html, OutputKind("a page from inspect", is_page), arguments)
    if is_policy(path):
        values, lines = describe_policy(policy := load_policy(path))
        page = html and policy_page(policy, path.resolve().name)
    else:
        values, lines = describe_data(data := load_dataset(path))
        page = html and data_page(data, path.resolve().name, values["findings"])
    if page:
        page.write(html)
        lines.append(f"Wrote {html}.")
    return Result(values, lines)
