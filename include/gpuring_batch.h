/* gpuring: frames as a model's input tensor. The conventions are those of gpuring.h. */
#ifndef GPURING_BATCH_H
#define GPURING_BATCH_H

#include "gpuring.h"

#ifdef __cplusplus
extern "C" {
#endif

struct gpuring_set;

/* == Converting frames ==
 *
 * A converter turns images of any formats and sizes into one dense tensor, with a row for each. One
 * kernel crops each image, turns it upright, resizes it in the shape that it is shown in, converts
 * it to SDR RGB by its own description, and normalises it. Threads that share a converter take
 * turns.
 */

/* The most frames of one call, and rows of one tensor. */
#define GPURING_BATCH_MAX_ROWS 1024

struct gpuring_converter;

/* Each is its bits x 256 + its enum gpuring_dtype, so neither can be taken for the other. */
enum gpuring_element {
    GPURING_FLOAT32 = 0x2002,
    GPURING_FLOAT16 = 0x1002,
    GPURING_BFLOAT16 = 0x1004,
    GPURING_UINT8 = 0x0801,
};

/* What to do with a picture whose shape is not the tensor's. */
enum gpuring_fit {
    GPURING_FIT_LETTERBOX, /* keep all of it, centred, and fill the rest */
    GPURING_FIT_STRETCH,
    GPURING_FIT_COVER, /* keep its middle */
};

enum gpuring_converter_flag {
    GPURING_CONVERT_BGR = 1 << 0,  /* not RGB */
    GPURING_CONVERT_NHWC = 1 << 1, /* not NCHW */
    /* Average over all the pixels when shrinking, as Pillow's bilinear filter does. The default is
     * OpenCV's INTER_LINEAR, which reads the nearest four. */
    GPURING_CONVERT_ANTIALIAS = 1 << 2,
    /* Leave the frames held. They may then be a stage's or a producer's, and one frame may be
     * listed several times, with different crops. */
    GPURING_CONVERT_KEEP_FRAMES = 1 << 3,
    /* Keep the levels of PQ, HLG and wide-gamut images. By default they become SDR BT.709, in which
     * 203 cd/m2 is white. */
    GPURING_CONVERT_RAW_LEVELS = 1 << 4,
    /* Read every line of an interlaced image. The default is the earlier field alone. */
    GPURING_CONVERT_BOTH_FIELDS = 1 << 5,
};

struct gpuring_converter_options {
    uint32_t struct_size;
    uint32_t flags; /* enum gpuring_converter_flag */
    /* Of each row, up to 65,536. If both are 0, each batch has the size of its first good frame,
     * cropped and upright, with its stored width scaled to make the pixels square. */
    uint32_t height, width;
    uint32_t element; /* enum gpuring_element; default GPURING_FLOAT32 */
    uint32_t fit;     /* enum gpuring_fit */
    /* An element is (level x scale - mean) / deviation, where levels run from 0 to 1 and channels
     * are in the tensor's order. A zero scale is 1, or 255 for uint8, and a zero deviation is 1. */
    float scale, mean[3], deviation[3];
    /* Where the tensors lie: enum gpuring_memory_kind. In host memory, the CPU does the work before
     * the call returns, with no CUDA, and streams are ignored. It cannot read device rings. */
    uint32_t memory;
    const char *gpu;     /* as in gpuring_options */
    const uint8_t *fill; /* three levels of 255, in the tensor's order; default 114 */
};

/* Makes a converter. options may be NULL. On a GPU it binds a context as gpuring_create() does, and
 * loads the kernel, which waits for the work in that context. It gives -ENODEV without a GPU. */
int gpuring_converter_new(const struct gpuring_converter_options *options,
                          struct gpuring_converter **converter);

/* Gives up the handle, which may be NULL. Its batches stay valid. When the last of them has gone
 * too, their memory is freed, which waits for the GPU. */
void gpuring_converter_free(struct gpuring_converter *converter);

/* Pixels of an image as it is stored, before it is turned upright. */
struct gpuring_rectangle {
    int32_t x, y, width, height;
};

/* Edges, as detectors give them. Pixel (0, 0) covers 0 to 1. */
struct gpuring_box {
    double left, top, right, bottom;
};

/* The boxes to cut out of one frame, as a detector leaves them. */
struct gpuring_cuts {
    const void *edges; /* left, top, right and bottom of each box */
    uint32_t count;
    uint32_t element; /* enum gpuring_element, but not GPURING_UINT8; default GPURING_FLOAT32 */
    uint32_t box_stride, edge_stride; /* in elements; default 4 and 1 */
    /* The row of an earlier batch whose coordinates they are in, or NULL for the stored image's. */
    const struct gpuring_batch_row *row;
    /* 1 if they are in device memory. The kernel then reads them in the order of the stream, so the
     * CPU waits for no detector. Those rows have no to_source, and an empty box is no error. */
    uint32_t on_gpu;
    uint32_t reserved;
};

/* What may differ from call to call. */
struct gpuring_convert_request {
    uint32_t struct_size;
    /* The caller's own tensor, as for a CUDA graph, in the converter's kind of memory and with its
     * height and width. Default: one from the pool. */
    uint32_t tensor_rows;
    void *tensor;
    /* With a tensor: the row for each frame. Rows that are not named then stay as they are. By
     * default the frames go to the rows in their order, and the rest are filled. */
    const uint32_t *indexes;
    /* With a tensor: a byte for each of its rows, in the same kind of memory, or NULL. The kernel
     * sets it to 1 for each row that gets a picture, and to 0 for the others. */
    uint8_t *fresh;
    /* The part to take of each frame, which is clipped to the image. An empty one gives a filled
     * row, and {0, 0, GPURING_MAX_SIDE, GPURING_MAX_SIDE} is the whole of any image. */
    const struct gpuring_rectangle *crops;
    /* The same by edges, as from gpuring_box_to_source(), in place of crops. They are rounded. */
    const struct gpuring_box *boxes;
    /* The set that gave the indexes. The rows of its rings that have ended, crashed or gone stale
     * are then filled. */
    struct gpuring_set *set;
    /* One for each frame, in place of crops, boxes and indexes. The batch then has a row for each
     * box, frame after frame. The first call with boxes in device memory loads a kernel, as
     * gpuring_converter_new() does. */
    const struct gpuring_cuts *cuts;
};

/* What became of one frame. The library allocates this struct, which grows at its end. */
struct gpuring_batch_row {
    /* 0, or why the frame was not taken: -ENOTSUP (no image, one that is too large, or an unknown
     * matrix or HDR primaries), -ERANGE (a crop with no pixel of the image, or an index that is
     * outside the tensor or taken), or -EXDEV (memory that the converter cannot read). Its row then
     * has the fill colour, unless another frame has that row. */
    int32_t error;
    uint32_t index;     /* its row in the tensor */
    const char *reason; /* the message for error, or "" */
    /* A copy of the frame's fields and metadata, with no data. Calls refuse it as not held. */
    const struct gpuring_frame *frame;
    /* Maps a point (x, y) of the row to (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]) in the
     * stored image. Pixel (0, 0) covers 0 to 1. */
    double to_source[6];
    /* For results: as gpuring_origin_of() gives it, or zero if that fails. */
    struct gpuring_frame_origin origin;
};

/* The library allocates this struct, which grows at its end. */
struct gpuring_batch {
    void *data; /* the caller's tensor, or one that is aligned to 256 bytes */
    struct gpuring_tensor tensor;
    uint32_t memory;     /* enum gpuring_memory_kind */
    int32_t gpu_ordinal; /* -1 in host memory */
    uint32_t count;      /* frames, or boxes of cuts, in the order given */
    uint32_t failed;     /* those of them with an error */
    const struct gpuring_batch_row *const *rows;
};

/* Queues the conversion of count held frames on stream, and releases them behind it. request may be
 * NULL, and count may be 0. GPURING_NO_STREAM converts before returning. A frame that cannot be
 * taken is released too, and shows only in its row.
 *
 * The frames may be of any rings. Those of a host ring without GPURING_FOR_GPU cost the CPU a copy.
 * Once its pool has grown to fit, the call allocates nothing, and waits for the GPU only when
 * several such copies are still queued.
 *
 * After -EINVAL (as for a capturing stream) nothing was done, and the caller still holds the
 * frames. Any other failure, such as -ENOMEM or -EIO, releases them as success does. */
int gpuring_convert(struct gpuring_converter *converter, struct gpuring_frame *const *frames,
                    uint32_t count, const struct gpuring_convert_request *request,
                    gpuring_stream stream, struct gpuring_batch **batch);

/* Maps a box from a row to its stored image, without clipping. A row with an error, or a NULL one,
 * gives an empty box. */
struct gpuring_box gpuring_box_to_source(const struct gpuring_batch_row *row,
                                         struct gpuring_box box);

/* Gives a batch back, on any thread. Its tensor is reused after the work queued on stream, which
 * the call does not wait for. After -EINVAL the caller still has it. batch may be NULL. */
int gpuring_batch_release(struct gpuring_batch *batch, gpuring_stream stream);

/* As gpuring_stream_order(), in the converter's context. Any thread may call it. In host memory it
 * does nothing. */
int gpuring_converter_order(struct gpuring_converter *converter, gpuring_stream first,
                            gpuring_stream then);

/* Copies the tensor to size bytes of host memory, after the work queued on stream, and waits for
 * the copy. */
int gpuring_batch_download(const struct gpuring_batch *batch, void *target, size_t size,
                           gpuring_stream stream);

#ifdef __cplusplus
}
#endif

#endif
