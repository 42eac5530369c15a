"""Keeps this package's nodes off Fast DDS's shared-memory transport.

There, a sender locks the receiver's queue. An executor that is killed or stopped while it holds the
controller's lock keeps everyone from reaching the controller for seconds, the watchdog included.
UDP has no such lock. Other nodes need no change: they use UDP with whoever offers nothing else.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from rclpy.utilities import get_rmw_implementation_identifier

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")

# For discovery on this host only, ROS itself adds the shared-memory transport. This is what it
# sets up otherwise: no multicast, and announcements to the first 32 local ports. They come more
# often than by default, as a newcomer that misses one has to wait for the next.
_LOCAL_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors><transport_descriptor>
    <transport_id>udp</transport_id><type>UDPv4</type>
    <maxInitialPeersRange>32</maxInitialPeersRange>{interfaces}
  </transport_descriptor></transport_descriptors>
  <participant profile_name="bc_policy" is_default_profile="true"><rtps>
    <userTransports><transport_id>udp</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    <builtin>
      <discovery_config>
        <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
      </discovery_config>
      <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
      <initialPeersList>{peers}</initialPeersList>
    </builtin>
  </rtps></participant>
</profiles>
"""
_LOOPBACK_ONLY = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"


def _local_profile() -> str:
    static = [peer for peer in os.environ.get("ROS_STATIC_PEERS", "").split(";") if peer]
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        static = []
    peers = "".join(
        f"<locator><udpv4><address>{escape(peer)}</address></udpv4></locator>"
        for peer in ("127.0.0.1", *static)
    )
    return _LOCAL_PROFILE.format(interfaces="" if static else _LOOPBACK_ONLY, peers=peers)


@contextmanager
def without_shared_memory() -> Iterator[None]:
    """Start ROS and make a node within this. How far discovery reaches does not change."""
    before = os.environ.copy()
    if "fastrtps" not in get_rmw_implementation_identifier():
        yield
        return
    local = before.get("ROS_LOCALHOST_ONLY") == "1" or (
        before.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        and before.get("ROS_DISTRO") != "humble"
    )
    users_own = any(map(before.get, PROFILE_VARIABLES)) or any(map(os.path.exists, _PROFILE_FILES))
    with tempfile.NamedTemporaryFile("w", suffix=".xml", encoding="utf-8") as profile:
        os.environ.setdefault("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4")
        if local and not users_own:
            profile.write(_local_profile())
            profile.flush()
            renamed = "libfastdds" in _mapped_files("self")  # version 3 warns of the old name
            os.environ.update(dict.fromkeys(PROFILE_VARIABLES[renamed:], profile.name))
            # Should the profile ever be rejected, what is left must not leave this host either.
            os.environ["FASTDDS_BUILTIN_TRANSPORTS"] = "SHM"
            os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"
            os.environ.pop("ROS_LOCALHOST_ONLY", None)
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


def _mapped_files(pid: int | str) -> str:
    maps = Path(f"/proc/{pid}/maps")
    return maps.read_text(errors="replace") if maps.exists() else ""


def uses_shared_memory(pid: int | str = "self") -> bool:
    return "/dev/shm/fast" in _mapped_files(pid)
