"""Stream frames between processes through a ring of GPU memory, with no copies."""

from ._batch import Batch, Row
from ._consumer import Consumer, ConsumerCounts
from ._convert import Converter
from ._desc import Bytes, Image, Tensor
from ._errors import EndOfStream, HoldLimitError, ProducerCrashedError, RingReplacedError
from ._frame import Frame, FrameId, Part, Plane
from ._inspect import MemberStatus, RingStatus, ls
from ._inspect import stat as stat  # not in __all__, so that "import *" spares the module
from ._native import VERSION
from ._producer import Producer, ProducerCounts
from ._ring import Ring, create, open_async
from ._ring import open as open  # not in __all__, so that "import *" spares the built-in
from ._set import Batches, RingSet, RingState, watch
from ._writable import WritableFrame

__version__ = VERSION
del VERSION

__all__ = [
    "Batch",
    "Batches",
    "Bytes",
    "Consumer",
    "ConsumerCounts",
    "Converter",
    "EndOfStream",
    "Frame",
    "FrameId",
    "HoldLimitError",
    "Image",
    "MemberStatus",
    "Part",
    "Plane",
    "Producer",
    "ProducerCounts",
    "ProducerCrashedError",
    "Ring",
    "RingReplacedError",
    "RingSet",
    "RingState",
    "RingStatus",
    "Row",
    "Tensor",
    "WritableFrame",
    "create",
    "ls",
    "open_async",
    "watch",
]
