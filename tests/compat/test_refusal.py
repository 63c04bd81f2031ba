"""A past release and this tree do not share a live ring."""

import json

import pytest
from programs import PATIENCE

# Each would outlast the test if it waited for the ring.
WAIT = "--timeout", 10 * PATIENCE
SEND = "send", "cam", "--pattern", "--size", "64x48", "--memory", "host"
COMMANDS = [("recv", "cam", *WAIT), (*SEND, *WAIT), (*SEND, "--replace", *WAIT), ("stat", "cam")]


@pytest.mark.parametrize("first", ["old", "new"])
def test_the_other_release_is_refused_at_once_and_told_what_to_do(old, new, first):
    owner, stranger = (old, new) if first == "old" else (new, old)
    owner.tool("hold", "cam", "--slot-size", "64K", "--memory", "host").says("holding")

    for command in COMMANDS:
        refused = stranger.tool(*command)
        refused.finish(1)
        assert "use the same gpuring release in every" in refused.messages

    # The ring is unharmed.
    owner.tool(*SEND, "--count", 3).finish()
    ring = json.loads(owner.tool("stat", "cam", "--json").finish())
    assert (ring["slot_size"], ring["published"]) == (64 << 10, 3)
