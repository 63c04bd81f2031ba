"""The C API through ctypes, with nothing in between that could hide a fault."""

import ctypes
from ctypes import (
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_float,
    c_size_t,
    c_void_p,
    sizeof,
)
from ctypes import c_int32 as i32
from ctypes import c_int64 as i64
from ctypes import c_uint8 as u8
from ctypes import c_uint16 as u16
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64

import numpy as np

import driver

lib = ctypes.CDLL("libgpuring.so.0")
lib.gpuring_error.restype = lib.gpuring_format_name.restype = c_char_p

DEVICE, HOST = 0, 1
NO_STREAM, ALL_STREAMS = -1, -2
NO_CUDA, SYNC_STREAMS, FOR_GPU = 1 << 1, 1 << 2, 1 << 6
EARLY = 1 << 1
BGR, NHWC, ANTIALIAS, KEEP_FRAMES, RAW_LEVELS, BOTH_FIELDS = 1, 2, 4, 8, 16, 32
TOP_FIRST, BOTTOM_FIRST = 2, 3
PQ, HLG = 16, 18
BT709, BT2020, P3 = 1, 9, 12
WHOLE = (0, 0, 65536, 65536)
FLOAT32, FLOAT16, BFLOAT16, UINT8 = 0x2002, 0x1002, 0x1004, 0x0801
LETTERBOX, STRETCH, COVER = range(3)
RING_KINDS = {"device": (DEVICE, 0), "pinned": (HOST, FOR_GPU), "host": (HOST, 0)}


def struct(*groups):
    """A C struct from (type, "names of that type") pairs."""
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("struct", (Structure,), {"_fields_": fields})


def sized(kind, **fields):
    return kind(struct_size=sizeof(kind), **fields)


Image = struct(
    (u32, "format width height planes"),
    (u64 * 4, "offset pitch"),
    (u32 * 2, "rate aspect"),
    (u8, "interlace range siting matrix primaries transfer orientation"),
    (u8 * 81, "reserved"),
)
Tensor = struct(
    (u16, "dtype bits"), (u32, "ndim"), (i64 * 8, "shape strides"), (u8 * 48, "reserved")
)
Desc = struct((u32, "content reserved"), (Image, "image"))
Frame = struct(
    (c_void_p, "data"),
    (u64, "offset capacity"),
    (c_void_p, "metadata"),
    (u32, "metadata_capacity slot"),
    (u64, "used metadata_used source_number source_time_ns"),
    (Desc, "desc"),
    (u64, "sequence publish_time_ns"),
    (u32, "producer reserved"),
    (u64, "skipped lost dropped capture_time_ns"),
    (u32, "capture_clock damaged"),
)
RingOptions = struct(
    (u32, "struct_size flags"),
    (c_void_p, "interrupt"),
    (u64, "slot_size"),
    (u32, "slots stages metadata_size memory"),
    (c_char_p, "gpu unix_group"),
    (i64, "timeout_ns"),
)
ConsumerOptions = struct(
    (u32, "struct_size role flags max_holds"),
    (i64, "spin_ns"),
    (c_char_p, "group"),
    (u32, "stage reserved"),
    (u64, "producers"),
)
ConverterOptions = struct(
    (u32, "struct_size flags height width element fit"),
    (c_float, "scale"),
    (c_float * 3, "mean deviation"),
    (u32, "memory"),
    (c_char_p, "gpu fill"),
)
Box = struct((c_double, "left top right bottom"))
lib.gpuring_box_to_source.restype = Box
Cuts = struct(
    (c_void_p, "edges"),
    (u32, "count element box_stride edge_stride"),
    (c_void_p, "row"),
    (u32, "on_gpu reserved"),
)
Request = struct(
    (u32, "struct_size tensor_rows"),
    (c_void_p, "tensor"),
    (POINTER(u32), "indexes"),
    (c_void_p, "fresh"),
    (POINTER(i32), "crops"),
    (POINTER(Box), "boxes"),
    (c_void_p, "set"),
    (POINTER(Cuts), "cuts"),
)
Row = struct(
    (i32, "error"),
    (u32, "index"),
    (c_char_p, "reason"),
    (POINTER(Frame), "frame"),
    (c_double * 6, "to_source"),
)
BatchFields = struct(
    (c_void_p, "data"),
    (Tensor, "tensor"),
    (u32, "memory"),
    (i32, "gpu_ordinal"),
    (u32, "count failed"),
    (POINTER(POINTER(Row)), "rows"),
)

FORMATS = {}
while name := lib.gpuring_format_name(len(FORMATS) + 1):
    FORMATS[name.decode().removesuffix("le")] = len(FORMATS) + 1


def call(name, *arguments):
    result = getattr(lib, f"gpuring_{name}")(*arguments)
    if result < 0:
        raise OSError(-result, lib.gpuring_error().decode())


def handle_of(stream):
    return c_void_p(getattr(stream, "ptr", stream))


def fetch(address, size, memory):
    data = np.empty(size, np.uint8)
    if memory == HOST:
        ctypes.memmove(data.ctypes.data, address, size)
    elif size:
        stream = driver.Stream()
        stream.copy(data.ctypes.data, address, size)
        stream.sync()
        stream.destroy()
    return data


class Own:
    """The caller's memory, where the converter works."""

    def __init__(self, place, array):
        device = driver.Memory(array) if place == "device" else None
        self.ptr, self.read = (
            (device.ptr, device.read) if device else (array.ctypes.data, array.copy)
        )


class Ring:
    """A ring with a producer, and a lossless reader that may hold all its slots."""

    def __init__(self, name, kind, slots=2, size=1 << 17, flags=0, reader_flags=0, gpu=None):
        memory, kind_flags = RING_KINDS[kind]
        self.ring, self.producer, self.consumer = c_void_p(), c_void_p(), c_void_p()
        options = sized(
            RingOptions,
            flags=flags | kind_flags,
            slot_size=size,
            slots=slots,
            memory=memory,
            gpu=gpu,
        )
        call("create", name.encode(), byref(options), byref(self.ring))
        call("producer_new", self.ring, None, byref(self.producer))
        options = sized(ConsumerOptions, flags=reader_flags, max_holds=slots)
        call("consumer_new", self.ring, byref(options), byref(self.consumer))

    def close(self):
        lib.gpuring_consumer_free(self.consumer)
        lib.gpuring_producer_free(self.producer)
        lib.gpuring_close(self.ring)

    def reserve(self, timeout_ns=10**10):
        frame = POINTER(Frame)()
        call("reserve", self.producer, i64(timeout_ns), byref(frame))
        return frame

    def acquire(self, stream=NO_STREAM):
        frame = POINTER(Frame)()
        call("acquire", self.consumer, handle_of(stream), i64(10**10), byref(frame))
        return frame

    def write(self, picture):
        """A producer's frame with a picture in it."""
        frame, data = self.reserve(), picture.data
        call("copy_in", frame, data, c_size_t(len(data)), None, handle_of(NO_STREAM))
        describe(frame, picture)
        return frame

    def pass_on(self, frame):
        call("publish", frame, handle_of(NO_STREAM))
        return self.acquire()

    def frame(self, picture):
        """A reader's frame with a picture in it."""
        return self.pass_on(self.write(picture))


def describe(frame, picture):
    image = Image(
        FORMATS[picture.format],
        picture.width,
        picture.height,
        len(picture.offsets),
        tuple(picture.offsets),
        tuple(picture.pitches),
        **picture.fields,
    )
    frame.contents.desc = Desc(content=1, image=image)


def release(frame):
    call("release", frame, handle_of(NO_STREAM))


class Converter:
    def __init__(self, memory, size=(0, 0), **fields):
        self.handle = c_void_p()
        options = sized(ConverterOptions, memory=memory, height=size[0], width=size[1], **fields)
        call("converter_new", byref(options), byref(self.handle))

    def close(self):
        lib.gpuring_converter_free(self.handle)
        self.handle = None

    def convert(self, frames, stream=NO_STREAM, crops=None, boxes=None, indexes=None, **fields):
        request, batch = sized(Request, **fields), POINTER(BatchFields)()
        if crops:
            request.crops = (i32 * (4 * len(crops)))(*(number for crop in crops for number in crop))
        if boxes:
            request.boxes = (Box * len(boxes))(*boxes)
        if indexes is not None:
            request.indexes = (u32 * len(indexes))(*indexes)
        array = (POINTER(Frame) * len(frames))(*frames)
        call(
            "convert",
            self.handle,
            array,
            len(frames),
            byref(request),
            handle_of(stream),
            byref(batch),
        )
        return Batch(batch)

    def array(self, frames, **request):
        with self.convert(frames, **request) as batch:
            assert [row.reason for row in batch.rows if row.error] == []
            return batch.array()


class Batch:
    def __init__(self, pointer):
        self.pointer, self.fields = pointer, pointer.contents
        self.rows = [row.contents for row in self.fields.rows[: self.fields.count]]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()

    def release(self, stream=NO_STREAM):
        call("batch_release", self.pointer, handle_of(stream))

    def array(self):
        """A copy of the tensor, read as the batch describes it. bfloat16 becomes float32."""
        tensor = self.fields.tensor
        shape, itemsize = tensor.shape[: tensor.ndim], tensor.bits // 8
        data = fetch(self.fields.data, int(np.prod(shape)) * itemsize, self.fields.memory)
        dtype = {1: "u", 2: "f", 4: "u"}[tensor.dtype] + str(itemsize)
        array = np.ndarray(
            shape, dtype, data, strides=[step * itemsize for step in tensor.strides[:4]]
        )
        return (array.astype(np.uint32) << 16).view(np.float32) if tensor.dtype == 4 else array
