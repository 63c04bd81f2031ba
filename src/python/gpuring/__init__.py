"""Stream frames between processes through a ring of GPU memory, with no copies."""

from typing import TYPE_CHECKING

from ._batch import Batch, Row
from ._batches import Batches
from ._client import Call, CallFailedError, Client, ServerDiedError, client
from ._consumer import Consumer, ConsumerCounts
from ._convert import Converter
from ._desc import Bytes, Image, Tensor
from ._drive import Drive
from ._errors import EndOfStream, HoldLimitError, ProducerCrashedError, RingReplacedError
from ._find import FrameGoneError
from ._frame import Frame, FrameId, Origin, Part, Plane
from ._inspect import Activity, Histogram, MemberStatus, RingStatus, ls
from ._inspect import stat as stat  # not in __all__, so that "import *" spares the module
from ._label import label_process
from ._native import VERSION
from ._packets import Packet, packets
from ._producer import Producer, ProducerCounts
from ._ring import Ring, create, open_async
from ._ring import open as open  # not in __all__, so that "import *" spares the built-in
from ._server import Request, Server, ServerLoop, server
from ._set import RingSet, RingState, watch
from ._writable import WritableFrame

if TYPE_CHECKING:
    from ._clip import Clip, ClipError, Gap, PendingClip, clip
else:

    def __getattr__(name: str) -> object:
        """Clips would add a quarter to the time that importing takes."""
        if name not in __all__:
            raise AttributeError(f"module 'gpuring' has no attribute {name!r}")
        from . import _clip

        return getattr(_clip, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = VERSION
del TYPE_CHECKING, VERSION

__all__ = [
    "Activity",
    "Batch",
    "Batches",
    "Bytes",
    "Call",
    "CallFailedError",
    "Client",
    "Clip",
    "ClipError",
    "Consumer",
    "ConsumerCounts",
    "Converter",
    "Drive",
    "EndOfStream",
    "Frame",
    "FrameGoneError",
    "FrameId",
    "Gap",
    "Histogram",
    "HoldLimitError",
    "Image",
    "MemberStatus",
    "Origin",
    "Packet",
    "Part",
    "PendingClip",
    "Plane",
    "Producer",
    "ProducerCounts",
    "ProducerCrashedError",
    "Request",
    "Ring",
    "RingReplacedError",
    "RingSet",
    "RingState",
    "RingStatus",
    "Row",
    "Server",
    "ServerDiedError",
    "ServerLoop",
    "Tensor",
    "WritableFrame",
    "client",
    "clip",
    "create",
    "label_process",
    "ls",
    "open_async",
    "packets",
    "server",
    "watch",
]
