"""Improve a policy with corrections: a scripted expert's, or an operator's recorded takeovers."""

from argparse import ArgumentParser, Namespace

from bc_policy.cli._outputs import POLICY, check_output
from bc_policy.cli._progress import progress
from bc_policy.cli.common import (
    Result,
    add_output,
    add_task,
    task_for,
    user_path,
    whole_number,
)
from bc_policy.cli.evaluate import score
from bc_policy.errors import InputError

_FINAL_TRIALS = 50


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("policy", type=user_path, metavar="POLICY")
    parser.add_argument(
        "--data",
        type=user_path,
        required=True,
        metavar="DATASET",
        help="the policy's demonstrations, and any takeovers; it is not changed",
    )
    others = "; without it, the dataset's takeovers are the corrections"
    add_task(parser, 10, "the one that the policy was taught on", others, required=False)
    parser.add_argument(
        "--rounds",
        type=whole_number(1, 100),
        default=4,
        metavar="N",
        help="each corrects --episodes runs; default: 4",
    )
    add_output(parser, "POLICY", "the policy file to write")


def run(arguments: Namespace) -> Result:
    from functools import partial

    from bc_policy.control.policy_file import load_policy
    from bc_policy.data.episode import Dataset
    from bc_policy.data.sources import load_dataset
    from bc_policy.learn.ranks import save_once
    from bc_policy.report.summaries import describe_training

    output, seed = arguments.output, arguments.seed
    check_output(output, POLICY, arguments)
    policy, data = load_policy(arguments.policy), load_dataset(arguments.data)
    policy.require_setting()
    if not isinstance(data, Dataset):
        raise InputError(f"{arguments.data} holds plain matrices, and no arm to correct.")
    if not arguments.task:
        from bc_policy.learn.retraining import learn_from_takeovers

        save_once(policy := learn_from_takeovers(policy, data, seed, progress), output)
        return Result({"success_rate": None}, [*describe_training(policy), f"Wrote {output}."])

    from bc_policy.learn.dagger import dagger
    from bc_policy.sim.cores import on_all_cores
    from bc_policy.sim.runs import evaluate

    task = task_for(policy, arguments)
    best, rates = dagger(policy, data, task, arguments.rounds, arguments.episodes, seed, progress)
    runs = on_all_cores(partial(evaluate, task, best, seed=seed), _FINAL_TRIALS)
    values, lines, _ = score(list(progress(runs, "Evaluating", _FINAL_TRIALS)))
    save_once(best, output)
    history = f"On the validation trials, round by round: {', '.join(f'{r:.0%}' for r in rates)}."
    kept = ["No round did better, so the policy is unchanged."] * (best is policy)
    return Result(values | {"rounds": rates}, [history, *kept, *lines, f"Wrote {output}."])
