import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import bc_policy
from bc_policy.cli import main
from bc_policy.sim.runs import as_dataset, demonstrate
from bc_policy.sim.tasks import make_task

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"graph", "terminal"} & set(item.fixturenames):
            item.add_marker("realtime")


@pytest.fixture(scope="session")
def samples():
    """The folder of real recordings and URDFs, which is not part of the repository."""
    folder = Path(os.environ.get("BC_POLICY_SAMPLES", "unset"))
    if not folder.is_dir():
        pytest.skip("BC_POLICY_SAMPLES does not name the sample data")
    return folder


@pytest.fixture(scope="session")
def task():
    return make_task("reach")


@pytest.fixture(scope="session")
def demos(task):
    return as_dataset(task, demonstrate(task, "human", 6, seed=100))


@pytest.fixture(scope="session")
def policy(demos):
    return bc_policy.train(demos)


@pytest.fixture(scope="session")
def policy_file(policy, tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "reach.npz"
    bc_policy.save_policy(policy, path)
    return path


@pytest.fixture(scope="session")
def pushes():
    task = make_task("push")
    return as_dataset(task, demonstrate(task, "human", 5, seed=100))


@pytest.fixture(scope="session")
def pusher(pushes):
    return bc_policy.train(pushes)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs verbs in a scratch folder: `ok` returns the JSON, and `refused` the one message."""
    monkeypatch.chdir(tmp_path)

    def ok(*words):
        status = main([*map(str, words), "--json"])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out)

    def refused(*words):
        before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}
        status = main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1), err
        assert before == {p: p.stat().st_mtime_ns for p in tmp_path.rglob("*") if p.is_file()}
        return err

    return SimpleNamespace(ok=ok, refused=refused)


@pytest.fixture
def graph(tmp_path):
    """A private ROS graph on this host, whose processes end with the test."""
    pytest.importorskip("rclpy")
    from bc_policy.nodes.private_graph import PrivateGraph

    with PrivateGraph(tmp_path / "logs") as private:
        yield private
        for name in private.processes:
            print(private.log_file(name).read_text())


@pytest.fixture(scope="session")
def picks():
    task = make_task("pick_place")
    return as_dataset(task, demonstrate(task, "human", 3, seed=100))


@pytest.fixture(scope="session")
def picker(picks):
    return bc_policy.train(picks)


@pytest.fixture(scope="session")
def so101(samples, tmp_path_factory):
    """The file of a policy that is trained on a real SO-101's recording, as the manual has it."""
    folder = tmp_path_factory.mktemp("so101")
    words = ["import", samples / "lerobot/so101_v3", "--units", "range", "-o", folder / "picks"]
    assert main([*map(str, words), "--urdf", str(samples / "urdf/so101.urdf")]) == 0
    bc_policy.save_policy(bc_policy.train(folder / "picks"), folder / "policy.npz")
    return folder / "policy.npz"
