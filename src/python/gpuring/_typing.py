"""Annotations that Python 3.10 lacks."""

import sys
from typing import TYPE_CHECKING

if sys.version_info >= (3, 11):
    from typing import Self, Unpack
elif TYPE_CHECKING:
    from typing_extensions import Self, Unpack
else:  # at run time, anything of the same form will do
    from typing import Any as Self
    from typing import Optional as Unpack

__all__ = ["Self", "Unpack"]
