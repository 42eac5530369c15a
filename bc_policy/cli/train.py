"""Train a policy on demonstrations."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli._outputs import POLICY, check_output
from bc_policy.cli._progress import progress
from bc_policy.cli.common import (
    Result,
    add_output,
    add_seed,
    command,
    user_path,
)
from bc_policy.learn import MODELS, PRESETS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=user_path,
        metavar="DATA",
        help="a dataset, or any file that `import` reads without options",
    )
    add_output(parser, "POLICY", "the policy file to write")
    parser.add_argument("--model", choices=MODELS, default=MODELS[0], help=f"default: {MODELS[0]}")
    parser.add_argument(
        "--preset", choices=PRESETS, help="follow a fixed recipe in place of the defaults"
    )
    parser.add_argument(
        "--l2",
        type=float,
        metavar="λ",
        help="ridge's λ, or a network's weight decay; default: chosen",
    )
    parser.add_argument(
        "--features",
        default="",
        metavar="NAME",
        help="add the inputs of your own function, from a file in BC_POLICY_PLUGINS",
    )
    add_seed(parser)


def run(arguments: Namespace) -> Result:
    from bc_policy.learn.ranks import save_once
    from bc_policy.learn.training import train
    from bc_policy.report.summaries import describe_training

    output = arguments.output
    check_output(output, POLICY, arguments)
    how = arguments.model, arguments.preset, arguments.l2, arguments.seed
    policy = train(arguments.data, *how, progress, arguments.features)
    save_once(policy, output)
    if policy.setting:
        following = command("ros2", "launch", "bc_policy", "execute.launch.py", f"policy:={output}")
    else:
        following = command("bc_policy", "predict", output, "states.npy", "-o", "actions.npy")
    values = {name: value for name, value in policy.training.items() if name != "details"}
    return Result(values, [*describe_training(policy), f"Wrote {output}.", f"Next: {following}"])
