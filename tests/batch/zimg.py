"""zimg's own idea of where a field's samples lie, which FFmpeg's zscale filter does not offer."""

import ctypes
from ctypes import byref, c_double, c_size_t, c_ssize_t, c_void_p

import numpy as np
from library import i32, struct, u8, u32

API = 0x204
BYTE, FLOAT, RGB, YUV, BT709, BILINEAR = 0, 3, 1, 2, 1, 1
SITINGS = {1: 0, 2: 1, 3: 2}  # from gpuring's
Format = struct(
    (u32, "version width height pixel_type subsample_w subsample_h family matrix transfer"),
    (u32, "primaries depth range parity siting"),
    (c_double * 4, "region"),
    (i32, "alpha"),
)
Options = struct((u32, "version filter"), (u8 * 120, "others"))
Plane = struct((c_void_p, "data"), (c_ssize_t, "stride"), (u32, "mask"))
Buffer = struct((u32, "version"), (Plane * 4, "planes"))


def aligned(shape, dtype):
    rows, columns = shape
    room = np.zeros(rows * (columns + -columns % 64) * np.dtype(dtype).itemsize + 64, "u1")
    return (
        room[-room.ctypes.data % 64 :][: room.size - 64].view(dtype).reshape(rows, -1)[:, :columns]
    )


def buffer_of(planes):
    return Buffer(API, tuple((it.ctypes.data, it.strides[0], 2**32 - 1) for it in planes))


def default(lib, name, value, **fields):
    getattr(lib, f"zimg_{name}_default")(byref(value), API)
    for field, number in fields.items():
        setattr(value, field, number)
    return byref(value)


def load():
    lib = ctypes.CDLL("libzimg.so.2")
    lib.zimg_filter_graph_build.restype = c_void_p
    return lib


def convert(lib, sources, source_format, target_format):
    targets = [aligned((target_format["height"], target_format["width"]), "f4") for _ in sources]
    graph = c_void_p(
        lib.zimg_filter_graph_build(
            default(lib, "image_format", Format(), **source_format),
            default(lib, "image_format", Format(), **target_format),
            default(lib, "graph_builder_params", Options(), filter=BILINEAR),
        )
    )
    size = c_size_t()
    assert graph and lib.zimg_filter_graph_get_tmp_size(graph, byref(size)) == 0
    scratch, buffers = aligned((1, size.value), "u1"), map(buffer_of, (sources, targets))
    arguments = (*map(byref, buffers), c_void_p(scratch.ctypes.data), None, None, None, None)
    assert lib.zimg_filter_graph_process(graph, *arguments) == 0
    lib.zimg_filter_graph_free(graph)
    return targets


def field_as_picture(lib, picture, is_bottom):
    """One field of an 8-bit BT.709 picture, as RGB levels at the size of the whole. It goes by way
    of 4:4:4, since on the straight way to RGB zimg interpolates chroma twice, which blurs it."""
    planes = [aligned(plane[is_bottom::2].shape, "u1") for plane in picture.channels]
    for plane, channel in zip(planes, picture.channels, strict=True):
        plane[:] = channel[is_bottom::2]
    whole = {"width": picture.width, "height": picture.height}
    whole |= {"pixel_type": FLOAT, "family": YUV, "matrix": BT709}
    field = whole | {"height": picture.height // 2, "parity": 1 + is_bottom, "pixel_type": BYTE}
    field |= {"subsample_h": picture.subsampling[0] - 1, "subsample_w": picture.subsampling[1] - 1}
    field |= {"siting": SITINGS[picture.fields["siting"]]}
    planes = convert(lib, planes, field, whole)
    return np.dstack(convert(lib, planes, whole, whole | {"family": RGB, "matrix": 0})).clip(0, 1)
