import json
import sys
from pathlib import Path

import pytest


@pytest.fixture
def lab(monkeypatch):
    """A shell that is set up for a robot. Under Fast DDS, nothing reads these."""
    monkeypatch.setenv("ZENOH_SESSION_CONFIG_URI", "lab.json5")
    monkeypatch.setenv("ZENOH_CONFIG_OVERRIDE", 'mode="client"')
    monkeypatch.setenv("ZENOH_ROUTER_CHECK_ATTEMPTS", "0")


def test_under_zenoh_children_meet_only_their_parent(lab, graph):
    program = (
        "import json, os\nprint(json.dumps({k: v for k, v in os.environ.items() if 'ZENOH' in k}))"
    )
    graph.spawn("child", [sys.executable, "-c", program]).wait(10)
    inherited = json.loads(graph.log_file("child").read_text())
    file = Path(inherited.pop("ZENOH_SESSION_CONFIG_URI"))
    assert inherited == {"ZENOH_ROUTER_CHECK_ATTEMPTS": "-1"}
    child = json.loads(file.read_text())
    parent = json.loads(file.with_name("zenoh_first.json5").read_text())
    assert parent["connect"]["endpoints"] == []
    assert child["connect"] == parent["listen"]
    for config in (parent, child):
        assert all(e.startswith("tcp/127.0.0.1:") for e in config["listen"]["endpoints"])
        assert not config["scouting"]["multicast"]["enabled"]
