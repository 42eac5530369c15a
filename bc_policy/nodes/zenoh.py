"""A Zenoh network that reaches nobody else's nodes.

rmw_zenoh ignores the discovery range. By default it joins this host's router, which may be linked
to a robot's, and which it waits for.
"""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LOOPBACK = "127.0.0.1"


def _use_config(file: Path, port: int, peers: list[str]) -> None:
    config = {
        "mode": "peer",
        "listen": {"endpoints": [f"tcp/{_LOOPBACK}:{port}"]},
        "connect": {"endpoints": peers},
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": True}},
        "timestamping": {"enabled": True},  # transient-local topics need it
    }
    file.write_text(json.dumps(config), encoding="utf-8")
    os.environ["ZENOH_SESSION_CONFIG_URI"] = str(file.absolute())


@contextmanager
def private_zenoh_network(folder: Path) -> Iterator[None]:
    """Start ROS within this, to listen on a free loopback port in place of a router.

    Sessions that this process or its children open afterwards connect to that port, and learn of
    each other there. The configuration files are written to `folder`.
    """
    with socket.socket() as probe:
        probe.bind((_LOOPBACK, 0))
        port = probe.getsockname()[1]
    os.environ.pop("ZENOH_CONFIG_OVERRIDE", None)
    os.environ["ZENOH_ROUTER_CHECK_ATTEMPTS"] = "-1"  # do not wait for a router
    _use_config(folder / "zenoh_first.json5", port, [])
    yield
    _use_config(folder / "zenoh_others.json5", 0, [f"tcp/{_LOOPBACK}:{port}"])
