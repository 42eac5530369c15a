"""Each verb and each Python call, on a small input and on one ten times the usual size."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from measuring import COMPARED, call, compared, in_turn, python, scratch, table, verb

import bc_policy

SEED = 4001
# Words with a bar have a small and a large form. Later rows read what earlier ones wrote.
VERBS = [
    "collect --task reach --expert human --episodes 10|100 -o few|many",
    "inspect few|many",
    "episodes list few|many",
    "train few|many -o reach",
    "evaluate reach --task reach --episodes 20|1000",
    "export reach --format c -o reach.h",
    "export few|many --format lerobot -o some|all",
    "import some|all -o few_again|many_again",
    "predict reach 10000.npy|100000.npy -o actions.npy",
    "collect --task push --expert human --episodes 3|100 -o pushes|more_pushes",
    "train pushes|more_pushes -o push",
    "train pushes --model ridge -o weak",
    "dagger weak --data pushes --task push --rounds 1 --episodes 2|20 -o corrected",
    "finetune weak --task push --episodes 4 --rounds 1|10 -o tuned",
    "demo --demonstrations 2 --episodes 2 -o demo",
]


def _verb_rows() -> Iterator[list]:
    for rows in (10_000, 100_000):
        np.save(f"{rows}.npy", np.random.default_rng(SEED).normal(size=(rows, 15)))
    for line in VERBS:
        forms = [[word.split("|")[size] for word in line.split()] for size in (0, -1)]
        seeded = ["--seed", SEED] * line.startswith(("collect", "evaluate"))
        costs = [verb(*words, *seeded) for words in forms[: 1 + ("|" in line)]]
        yield [f"`{line.partition(' -o ')[0].replace('|', '/')}`", *costs, ""][:3]


def verbs() -> str:
    with scratch():
        return table(["Command, small/large", "Small", "Large"], _verb_rows())


def _call_rows() -> Iterator[list]:
    import onnxruntime
    import torch
    from fitting import matrices

    ours, theirs = in_turn(partial(verb, "--help"), partial(python, "-c", "import numpy"))
    yield compared("`bc_policy --help`", ours, "Importing NumPy", theirs)

    bc_policy.save_policy(bc_policy.train(matrices(2000), "mlp", "textbook"), "policy")
    verb("export", "policy", "--format", "onnx", "-o", "policy.onnx")
    policy, layers = bc_policy.load_policy("policy"), []
    for weights, bias in policy.network.layers:
        layers += [torch.nn.Linear(*weights.shape[::-1]), torch.nn.ReLU()]
        layers[-2].load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(bias)})
    network = torch.nn.Sequential(*layers[:-1]).requires_grad_(False)
    torch.save(network.state_dict(), "policy.pt")
    session = onnxruntime.InferenceSession("policy.onnx")

    def fastest(work: str, own: object, peers: dict, repeats: int) -> list:
        costs = in_turn(*(partial(call, each, repeats) for each in (own, *peers.values())))
        return compared(work, costs[0], *min(zip(peers, costs[1:]), key=lambda pair: pair[1]))

    loaders = {
        "`torch.load`": partial(torch.load, "policy.pt"),
        "ONNX Runtime": partial(onnxruntime.InferenceSession, "policy.onnx"),
    }
    yield fastest("`load_policy`", partial(bc_policy.load_policy, "policy"), loaders, 20)
    for rows in (1, 100_000):
        states = matrices(100_000).states[:rows]
        given = {session.get_inputs()[0].name: states}
        peers = {
            "torch": lambda s=states: network(torch.from_numpy(s).float()).numpy(),
            "ONNX Runtime": lambda g=given: session.run(None, {k: np.float32(g[k]) for k in g}),
        }
        work = f"`policy(state)`, MLP, {rows:,} row{'s' * (rows > 1)}"
        yield fastest(work, partial(policy, states.squeeze()), peers, 2000 // rows + 1)
    for rows in (10_000, 100_000):
        data = matrices(rows)
        np.savez("demos.npz", states=data.states, actions=data.actions)
        peers = {"`np.load`, unchecked": lambda: dict(np.load("demos.npz"))}
        own = partial(bc_policy.load_dataset, Path("demos.npz"))
        yield fastest(f"`load_dataset`, {rows:,} rows", own, peers, 3)


def calls() -> str:
    with scratch():
        return table(COMPARED, _call_rows())
