"""Reading the compressed video that is kept beside a camera's ring."""

import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from . import _native
from ._frame import FrameId
from ._wait import retry


class Packet(NamedTuple):
    """One picture as the camera coded it. H.264 and HEVC are in the form of Annex B."""

    id: FrameId | None  # of its frame, if that was published
    data: bytes
    codec: Literal["h264", "hevc", "mjpeg"]
    key: bool  # decoding can start here
    first: bool  # the decoder started afresh, as after a new connection
    damaged: bool
    width: int
    height: int
    source_time_ns: int
    capture_time_ns: int | None
    wall_time_ns: int  # when its frame was published or left out, as time.time_ns()
    skipped: int  # packets since the one before, which this reader was too slow for

    def __repr__(self) -> str:
        kind = "key " if self.key else ""
        return f"<gpuring.Packet: {len(self.data)} bytes of {kind}{self.codec}, id={self.id}>"


Packet.__module__ = "gpuring"


def packets(name: str, *, newest: bool = False, timeout: float | None = None) -> Iterator[Packet]:
    """Gives a ring's packets in the order of decoding, from the oldest key frame or the newest.

    It goes on until the camera's process stops keeping them, and raises TimeoutError if none comes
    for timeout seconds. A ring that keeps none raises FileNotFoundError.
    """
    return _read(name, _native.PacketReader(os.fsencode(name), newest), timeout)


def _read(name: str, reader: _native.PacketReader, timeout: float | None) -> Iterator[Packet]:
    has_given = False
    while True:
        try:
            frame, *fields = retry(reader.read, timeout, False)
        except FileNotFoundError as error:
            if has_given:
                return
            raise FileNotFoundError(error.errno, f"ring {name!r} keeps no packets") from None
        has_given = True
        yield Packet(FrameId(*frame) if frame[0] else None, *fields)
