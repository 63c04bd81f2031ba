"""Bash completion, with the Tab key of a real interactive shell."""

import os
import shutil

import pytest
from harness import SOURCE, eventually

# The function stands in for the tool when a line is entered, and records its words.
STARTUP = f"""
PS1='ready> '
source '{SOURCE}/src/cli/gpuring.bash'
gpuring() {{
    if [[ $COMP_LINE ]]; then "$GPURING_TOOL" "$@"; else printf '%s\\n' "$@" >next; mv next words; fi
}}
"""


@pytest.fixture
def enter(host, terminal):
    """Types a line, and gives the words that the command would get."""
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    arguments = ["--noprofile", "--rcfile", host.file("startup", STARTUP.encode()), "-i"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.fd)
    env = {"INPUTRC": "/dev/null", "HISTFILE": "", "LC_ALL": "C.UTF-8"}
    host.start(*arguments, program="bash", env=env, start_new_session=True, **streams)

    def type_line(keys):
        terminal.shows("ready> ")
        terminal.seen = b""
        os.write(terminal.master, f"gpuring {keys}\n".encode())
        words = eventually(lambda: host.read("words"))
        (host.folder / "words").unlink()
        return words.decode().splitlines()

    return type_line


def test_commands_options_and_values(host, enter):
    host.hold(name="camera")
    host.file("clip.y4m", b"")
    assert enter("sn\t") == ["snapshot"]
    assert enter("recv --foll\t--count 5 ca\t-o cl\t") == (
        ["recv", "--follow", "--count", "5", "camera", "-o", "clip.y4m"]
    )
    assert enter("send --memory d\t--format=uy\tca\tcl\t") == (
        ["send", "--memory", "device", "--format=uyvy422", "camera", "clip.y4m"]
    )
    assert enter("recv --old\tca\t") == ["recv", "--oldest", "camera"]
    assert enter("send --count ca\t") == ["send", "--count", "ca"]
    assert enter("cam\t--decode g\t--list cl\ta=cl\t") == (
        ["cameras", "--decode", "gpu", "--list", "clip.y4m", "a=clip.y4m"]
    )
    assert enter("reco\tca\tca\t") == ["record", "camera", "camera"]
    assert enter("repl\tcl\tcl\t") == ["replay", "clip.y4m", "clip.y4m"]
    assert enter("demo ca\t") == ["demo", "ca"]


def test_ring_names_are_completed_and_never_run(host, enter):
    names = ["a$(touch ran)", "b`touch ran`", "c; touch ran", "d 'e\" \\ * !! &", "é:x=y@z", "~"]
    for name in [*names, "-g"]:
        host.hold(name=name)
    for name in names[:-1]:
        assert enter(f"stat {name[0]}\t") == ["stat", name]
    assert enter("stat \\~\t") == ["stat", "~"]
    assert (
        enter("stat é:\t") == enter("stat é:x=\t") == enter("stat é:x=y@\t") == ["stat", names[4]]
    )
    assert enter("stat c\\;\\ t\t") == enter("stat 'c; t\t") == ["stat", names[2]]
    assert enter("stat -- -\t") == ["stat", "--", "-g"]
    assert not (host.folder / "ran").exists()
