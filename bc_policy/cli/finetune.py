"""Improve a cloned policy by reinforcement in simulation. It resumes after a kill."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli._outputs import POLICY, check_output
from bc_policy.cli._progress import progress
from bc_policy.cli.common import (
    Result,
    add_output,
    add_task,
    number,
    task_for,
    user_path,
    whole_number,
)
from bc_policy.learn.plan import METHODS, Plan

_WEIGHTS = {
    "imitation": ("λ_IL, on the distance from the clone's actions", 1e3),
    "reinforcement": ("λ_RL, on the return", 1e3),
    "regularisation": ("λ_reg, on the change of the weights", 1e3),
    "alpha": ("the cost a second of a metre of Chamfer distance", 1e6),
    "beta": ("the cost a second of the squared joint velocities", 1e6),
    "reach": ("ρ, the cost a second of a metre from the tip to the object", 1e6),
    "gamma": ("the discount a second", 0.999),
}


def add_arguments(parser: ArgumentParser) -> None:
    usual = Plan()
    parser.add_argument("policy", type=user_path, metavar="POLICY")
    add_task(parser, 100, "the one that the policy was taught on")
    add_output(parser, "POLICY", "the policy file to write")
    parser.add_argument(
        "--method", choices=METHODS, default=usual.method, help=f"default: {usual.method}"
    )
    parser.add_argument(
        "--rounds",
        type=whole_number(1, 100_000),
        default=usual.rounds,
        metavar="N",
        help=f"the most, each of 32 runs; default: {usual.rounds}",
    )
    for name, (meaning, most) in _WEIGHTS.items():
        default = getattr(usual, name)
        described = f"{meaning}; default: {default:g}"
        parser.add_argument(
            f"--{name}", type=number(0, most), default=default, metavar="X", help=described
        )


def run(arguments: Namespace) -> Result:
    from bc_policy.control.policy_file import load_policy
    from bc_policy.learn.finetune import finetune
    from bc_policy.learn.ranks import ranks, save_once
    from bc_policy.report.scores import success_rate

    output = arguments.output
    check_output(output, POLICY, arguments)
    clone, checkpoint = load_policy(arguments.policy), output.with_name(f"{output.name}.checkpoint")
    plan = Plan(*(getattr(arguments, name) for name in Plan._fields))
    trials = task_for(clone, arguments), plan, arguments.episodes, arguments.seed
    tuned = finetune(clone, *trials, checkpoint, progress)
    save_once(tuned.policy, output)
    if ranks().own == 0:
        checkpoint.unlink(missing_ok=True)
    (before, first), (values, last) = success_rate(tuned.before), success_rate(tuned.after)
    lines = [f"Resumed after round {tuned.resumed_at}."] * bool(tuned.resumed_at)
    lines.append(f"On the validation trials: {', '.join(f'{r:.0%}' for r in tuned.checks)}.")
    if tuned.policy is clone:
        lines += ["No round did better, so the policy is unchanged.", last]
    else:
        lines += [f"Before: {first}", f"After: {last}"]
    values |= {"initial_success_rate": before["success_rate"], "validation": tuned.checks}
    return Result(values | {"resumed_at": tuned.resumed_at}, [*lines, f"Wrote {output}."])
