"""The frames of producers and stages."""

from . import _native
from ._desc import Desc, Image, Tensor
from ._frame import Facts, Frame, Origin, Part, contents, origin_for_result, origin_from
from ._source import Source, check_fit, copy_stream, part_desc, part_name


class WritableFrame(Frame):
    """A producer's or a stage's frame.

    desc, origin, metadata, damaged, and the source's and the capture's fields may be set.

    Closing hands it on at once. Views that remain stay mapped, but must not be used again.
    """

    readonly = False

    @property
    def desc(self) -> Desc:
        """What the frame holds. Setting it changes no bytes, and cannot reach into other parts."""
        return self._desc

    @desc.setter
    def desc(self, desc: Desc) -> None:
        hold = self._hold()
        check_fit(desc, hold.ring)
        hold.describe(desc._packed, desc.nbytes)
        self._desc, self._layout = contents(desc._packed, desc.nbytes)

    @property
    def origin(self) -> Origin | None:
        """The frame that this is a result of. Set it to a Frame, a batch's Row or an Origin."""
        return origin_from(self._origin)

    @origin.setter
    def origin(self, source: Facts | Origin | None) -> None:
        self._origin = origin_for_result(source)

    def add(self, name: str, desc: Image | Tensor) -> Part:
        """Makes room for a part, to be written in place, or describes an existing one anew.

        The ring grows if it must. Arrays that were made from the other parts stay good.
        """
        hold = self._hold()
        fields = hold.add_part(name, part_desc(desc)._packed)
        self._desc, self._layout = contents(*hold.contents())  # if it is the first
        return Part(self, fields)

    def __setitem__(self, name: str, array: object) -> None:
        """Copies an array into a new part, or in place of one."""
        hold = self._hold()
        ring, stream = hold.ring, copy_stream(hold.stream)
        source = Source(ring, stream, part_name(name), array, None)
        if name in self:  # which earlier work may be using
            if source.on_gpu:
                ring.order(hold.stream, stream)
            else:
                ring.sync(hold.stream)
        source.write(hold, stream)
        if source.on_gpu:
            ring.order(stream, hold.stream)
        self._desc, self._layout = contents(*hold.contents())

    def drop_parts(self) -> None:
        """Drops every part but the first, which may then grow over them."""
        self._hold().drop_parts()

    def close(self) -> None:
        """Publishes the frame, or passes it on, after the GPU work queued so far."""
        hold = self._storage
        if type(hold) is _native.Hold:
            hold.write_facts(vars(self))
            hold.finish(True)
            self._storage = None

    def cancel(self) -> None:
        """Gives a producer's slot back unpublished, or drops a stage's frame from the stream."""
        if self._storage is not None:
            self._hold().finish(False)
            self._storage = None

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None:
                self.close()
        finally:
            self.cancel()  # after an exception, or if publishing was refused

    def _hold(self) -> _native.Hold:
        hold = self._owner()
        assert isinstance(hold, _native.Hold)
        return hold
