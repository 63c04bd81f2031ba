/* gpuring: a named ring of GPU frame slots that processes share with no copies. */
#ifndef GPURING_H
#define GPURING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* == Conventions ==
 *
 * A call that returns int gives 0, or a negative errno and a message in gpuring_error().
 * Timeouts are nanoseconds: 0 polls, and a negative one waits for ever.
 *
 * A struct that starts with struct_size can grow. Zero it and set that field to its sizeof; a
 * zero field asks for the default. Accept enum values that a later release may add.
 *
 * Any thread may make any call, with no current CUDA context. Only one thread at a time may
 * wait on one producer or consumer, and none may be using a handle while it is freed. Handles
 * and frames do not survive fork: in the child, calls on them give -ECHILD and freeing them
 * does nothing. Load this library before forking from a process that has started CUDA: a child
 * that is forked earlier can keep a killed parent's kernels writing to the ring.
 *
 * pthread_cancel() takes effect only while a call waits for a ring, a slot, a frame or consumers,
 * and leaves the handles as a timeout would.
 *
 * Releases share rings with each other. An option marked "since 0.2, for the whole ring" gives
 * -EPROTO while an older release is attached, and keeps older releases out from then on.
 */

#define GPURING_VERSION_MAJOR 0
#define GPURING_VERSION_MINOR 2
#define GPURING_VERSION_PATCH 0

#define GPURING_FOREVER INT64_C(-1)

struct gpuring;
struct gpuring_producer;
struct gpuring_consumer;

/* A CUstream or a cudaStream_t. NULL is the legacy default stream of the ring's context, and
 * GPURING_NO_STREAM says that the work is already done. Without CUDA (a host ring
 * without GPURING_FOR_GPU, or GPURING_NO_CUDA) those two mean the same, and any other stream is
 * refused. */
typedef struct CUstream_st *gpuring_stream;

#define GPURING_NO_STREAM ((gpuring_stream)(intptr_t)-1)

/* Every stream of the ring's context, for callers that cannot tell which ones used a frame. Not
 * for copies or early acquire. With a driver older than CUDA 12.5, it waits for the context. */
#define GPURING_ALL_STREAMS ((gpuring_stream)(intptr_t)-2)

/* The cause and remedy of this thread's last failure, as one line of printable text. The
 * thread's next call that fails, waits, attaches or lists may replace it. */
const char *gpuring_error(void);

/* The version of the library in use, such as "0.2.0". */
const char *gpuring_version(void);

/* == Describing a frame == */

/* Names and layouts are FFmpeg's. Samples of more than 8 bits are little-endian 16-bit words. */
enum gpuring_format {
    GPURING_GRAY8 = 1,
    GPURING_GRAY9,
    GPURING_GRAY10,
    GPURING_GRAY12,
    GPURING_GRAY14,
    GPURING_GRAY16,
    GPURING_RGB24,
    GPURING_BGR24,
    GPURING_RGBA,
    GPURING_BGRA,
    GPURING_RGB48,
    GPURING_BGR48,
    GPURING_RGBA64,
    GPURING_BGRA64,
    GPURING_YUYV422,
    GPURING_UYVY422,
    GPURING_NV12,
    GPURING_P010,
    GPURING_P016,
    GPURING_YUV420P,
    GPURING_YUV420P9,
    GPURING_YUV420P10,
    GPURING_YUV420P12,
    GPURING_YUV420P14,
    GPURING_YUV420P16,
    GPURING_YUV422P,
    GPURING_YUV422P9,
    GPURING_YUV422P10,
    GPURING_YUV422P12,
    GPURING_YUV422P14,
    GPURING_YUV422P16,
    GPURING_YUV444P,
    GPURING_YUV444P9,
    GPURING_YUV444P10,
    GPURING_YUV444P12,
    GPURING_YUV444P14,
    GPURING_YUV444P16,
    GPURING_BAYER_BGGR8,
    GPURING_BAYER_RGGB8,
    GPURING_BAYER_GBRG8,
    GPURING_BAYER_GRBG8,
    GPURING_BAYER_BGGR16,
    GPURING_BAYER_RGGB16,
    GPURING_BAYER_GBRG16,
    GPURING_BAYER_GRBG16,
};

enum gpuring_interlace {
    GPURING_INTERLACE_UNKNOWN,
    GPURING_PROGRESSIVE,
    GPURING_TOP_FIELD_FIRST,
    GPURING_BOTTOM_FIELD_FIRST,
};

enum gpuring_range { GPURING_RANGE_UNKNOWN, GPURING_RANGE_LIMITED, GPURING_RANGE_FULL };

enum gpuring_siting {
    GPURING_SITING_UNKNOWN,
    GPURING_SITING_LEFT,     /* MPEG-2 */
    GPURING_SITING_CENTER,   /* JPEG */
    GPURING_SITING_TOP_LEFT, /* PAL DV */
};

/* Since 0.2. What to do to the stored pixels to see them upright. The values are EXIF's. */
enum gpuring_orientation {
    GPURING_ORIENTATION_UNKNOWN,
    GPURING_UPRIGHT,
    GPURING_FLIP_LEFT_RIGHT,
    GPURING_ROTATE_180,
    GPURING_FLIP_TOP_BOTTOM,
    GPURING_TRANSPOSE,  /* mirror in the diagonal from the top left */
    GPURING_ROTATE_90,  /* clockwise */
    GPURING_TRANSVERSE, /* mirror in the other diagonal */
    GPURING_ROTATE_270,
};

#define GPURING_MAX_PLANES 4
#define GPURING_MAX_DIMS 8

struct gpuring_image {
    uint32_t format;                     /* enum gpuring_format */
    uint32_t width, height;              /* 1 to 65,536 */
    uint32_t planes;                     /* as many as the format has */
    uint64_t offset[GPURING_MAX_PLANES]; /* bytes from the frame's start */
    uint64_t pitch[GPURING_MAX_PLANES];  /* bytes from one row to the next */
    uint32_t rate_num, rate_den;         /* frames a second; 0:0 is unknown */
    uint32_t aspect_num, aspect_den;     /* of one pixel; 0:0 is unknown */
    uint8_t interlace;                   /* enum gpuring_interlace */
    uint8_t range;                       /* enum gpuring_range */
    uint8_t siting;                      /* enum gpuring_siting */
    uint8_t matrix, primaries, transfer; /* ITU-T H.273 codes, except that 0 is unknown */
    union {
        uint8_t reserved[82];
        uint8_t orientation; /* enum gpuring_orientation */
    };
};

/* The values are DLPack's type codes. */
enum gpuring_dtype {
    GPURING_INT = 0,
    GPURING_UINT = 1,
    GPURING_FLOAT = 2,
    GPURING_BFLOAT = 4,
    GPURING_COMPLEX = 5,
    GPURING_BOOL = 6,
    /* Since 0.2. These have 8 bits. */
    GPURING_FLOAT8_E3M4 = 7,
    GPURING_FLOAT8_E4M3 = 8,
    GPURING_FLOAT8_E4M3B11FNUZ = 9,
    GPURING_FLOAT8_E4M3FN = 10,
    GPURING_FLOAT8_E4M3FNUZ = 11,
    GPURING_FLOAT8_E5M2 = 12,
    GPURING_FLOAT8_E5M2FNUZ = 13,
    GPURING_FLOAT8_E8M0FNU = 14,
};

struct gpuring_tensor {
    uint16_t dtype;                    /* enum gpuring_dtype */
    uint16_t bits;                     /* of one element: 8, 16, 32, 64 or 128 */
    uint32_t ndim;                     /* 0 to GPURING_MAX_DIMS */
    int64_t shape[GPURING_MAX_DIMS];   /* not negative */
    int64_t strides[GPURING_MAX_DIMS]; /* in elements, not negative */
    uint8_t reserved[48];
};

enum gpuring_content { GPURING_BYTES, GPURING_IMAGE, GPURING_TENSOR };

/* What a frame holds. It may change from one frame to the next. Planes may overlap. Leave reserved
 * bytes at zero: if they are not, the library clears them, and the orientation with them. Content
 * that this library does not know arrives as bytes, and a stage passes it on as it came. */
struct gpuring_desc {
    uint32_t content; /* enum gpuring_content */
    uint32_t reserved;
    union {
        struct gpuring_image image;
        struct gpuring_tensor tensor;
    };
};

/* One plane of an image, as an array of rows x columns x channels samples. */
struct gpuring_plane {
    uint32_t struct_size;
    uint32_t rows, columns, channels;
    uint32_t sample_size; /* bytes: 1 or 2 */
    uint32_t bits;        /* of each sample that carry the picture */
    uint64_t row_size;    /* bytes, without padding */
};

/* FFmpeg's name for a format, or NULL past the last one. Formats count up from 1. */
const char *gpuring_format_name(uint32_t format);

/* The format with an FFmpeg name (the suffix "le" may be left out), or -EINVAL. */
int gpuring_format_from_name(const char *name);

/* Describes an image whose planes follow one another, with every pitch a multiple of
 * pitch_align (0 packs tightly). Odd sizes round chroma up. Other fields become unknown. */
int gpuring_desc_image(struct gpuring_desc *desc, uint32_t format, uint32_t width, uint32_t height,
                       uint32_t pitch_align);

/* Describes a dense, row-major tensor. */
int gpuring_desc_tensor(struct gpuring_desc *desc, uint32_t dtype, uint32_t bits, uint32_t ndim,
                        const int64_t *shape);

/* Checks an image's or tensor's description, and gives the bytes it spans or -EINVAL. */
int64_t gpuring_desc_size(const struct gpuring_desc *desc);

/* Gives the shape of plane number index. */
int gpuring_image_plane(const struct gpuring_image *image, uint32_t index,
                        struct gpuring_plane *plane);

/* Since 0.2. The H.273 code of the matrix that turns an image's YUV into RGB: its own or, where
 * that is unknown, BT.709 (1) above 576 rows and BT.601 (6) otherwise. Gives 0 for a format that is
 * not YUV. */
int gpuring_image_matrix(const struct gpuring_image *image);

/* == Rings == */

enum gpuring_memory_kind { GPURING_MEMORY_DEVICE, GPURING_MEMORY_HOST };

enum gpuring_flag {
    /* Supersede a ring of this name that is not compatible. Its members get -ESTALE. */
    GPURING_REPLACE = 1 << 0,
    /* Do not load CUDA: attach to inspect a device ring, keep it alive or import it elsewhere.
     * Its frames have an offset, and no data pointer. */
    GPURING_NO_CUDA = 1 << 1,
    /* For drivers without stream memory operations: publish and release wait for the stream. */
    GPURING_SYNC_STREAMS = 1 << 2,
    /* Since 0.2. Choose the memory, whatever the options' field says: an existing ring's kind, else
     * the GPU if it can hold rings, else the host. Naming a GPU chooses it. A ring that is too
     * large for a usable GPU is still an error. After making a new ring on the host,
     * gpuring_error() says why the GPU would not do. */
    GPURING_AUTO_MEMORY = 1 << 3,
    /* Since 0.2. Take what the options leave at zero from an existing ring, both to join it and to
     * replace it: the slots, stages, metadata size, GPU and Unix group. */
    GPURING_INHERIT = 1 << 4,
    /* Since 0.2. Give a new device ring slots of at least GPURING_SMALLEST_UPLOAD bytes. */
    GPURING_PAD_SLOTS = 1 << 5,
    /* Let a GPU reach a host ring: its slots are pinned, and this handle's members take streams
     * as on a device ring, so a release follows the upload or kernel that reads the slot. The gpu
     * option names the GPU, also when opening. Other members need no CUDA. A device ring ignores
     * this. Since 0.2, for the whole ring once such a member joins. */
    GPURING_FOR_GPU = 1 << 6,
    /* Since 0.2. A signal handler that runs while one of this handle's members is asleep ends that
     * wait with -EINTR, as it ends sem_wait(). This is for languages that defer their handlers. */
    GPURING_INTERRUPTIBLE = 1 << 7,
};

/* Since 0.2. An upload of a few KiB takes a turn on the compute engine, which costs other processes
 * a context switch. One that is padded to this many bytes does not. */
#define GPURING_SMALLEST_UPLOAD 65536

struct gpuring_options {
    uint32_t struct_size;
    uint32_t flags; /* enum gpuring_flag */
    /* While this points to a non-zero value, creating and opening give -ECANCELED. */
    const volatile int *interrupt;

    /* Only gpuring_create() reads the rest. */
    uint64_t slot_size;     /* bytes, up to 1 TiB; required */
    uint32_t slots;         /* up to 4,096; default 10 */
    uint32_t stages;        /* up to 15 */
    uint32_t metadata_size; /* bytes a frame, up to 65,536; default 256 */
    uint32_t memory;        /* enum gpuring_memory_kind */
    const char *gpu;        /* "1" or "GPU-<uuid>"; default the current context's, else 0 */
    const char *unix_group; /* name or number of a group to let in; default none */
    int64_t timeout_ns;     /* for an existing ring's members to answer; default 10 s */
};

/* Creates a ring, or joins the one of this name if it is compatible: the same memory kind,
 * stages and Unix group, slots and metadata at least as large, and the same slot count and GPU
 * where the options give them. Otherwise it gives -EEXIST.
 *
 * A name is 1 to 200 bytes of UTF-8, with no slash or control character. Processes meet in the
 * directory $GPURING_DIR (default /dev/shm). A device ring binds the current CUDA context if
 * that is on the ring's GPU, else that GPU's primary context. Without a usable GPU the call gives
 * -ENODEV, unless GPURING_AUTO_MEMORY is set.
 *
 * A replacement that fails or is interrupted leaves the old ring running. */
int gpuring_create(const char *name, const struct gpuring_options *options, struct gpuring **ring);

/* Attaches to a ring, waiting for it to be created. options may be NULL. With a timeout of 0, a
 * ring that does not exist gives -ENOENT. Members that exist always get a second to answer.
 * Other failures include -ETIMEDOUT, -EACCES, -ENODEV and, for another layout version, -EPROTO. */
int gpuring_open(const char *name, const struct gpuring_options *options, int64_t timeout_ns,
                 struct gpuring **ring);

/* Gives up the handle, which may be NULL. Producers, consumers and buffers made from it stay
 * valid, and the last of them detaches. The ring lives while any process is attached. */
void gpuring_close(struct gpuring *ring);

/* The slots' memory, for camera SDKs, per-slot graphs and graphics APIs. */
struct gpuring_memory {
    uint32_t struct_size;
    uint32_t kind;        /* enum gpuring_memory_kind */
    const void *base;     /* the read-only mapping; NULL for a device ring without CUDA */
    void *writable_base;  /* NULL until this handle has had a producer or a stage */
    uint64_t size;        /* of the whole allocation */
    uint64_t slot_size;   /* usable bytes of one slot */
    uint64_t slot_stride; /* slot i starts at i x slot_stride, a multiple of 4,096 */
    uint32_t slots;
    int32_t fd;           /* the ring owns it: dup it for an importer that takes ownership */
    uint8_t gpu_uuid[16]; /* zero on a host ring */
    int32_t gpu_ordinal;  /* in this process; -1 without CUDA */
    uint32_t metadata_size;

    /* Since 0.2. */
    const void *device_base; /* base, as the GPU reads it; NULL without CUDA */
};

/* Describes the memory of a ring. */
int gpuring_get_memory(struct gpuring *ring, struct gpuring_memory *memory);

/* == Frames == */

#define GPURING_NO_TIME INT64_MIN

/* Since 0.2. Where a capture time comes from. All count from the Unix epoch, so they can be
 * compared as far as the clocks behind them agree. */
enum gpuring_clock {
    GPURING_CLOCK_NONE,    /* the frame has no capture time */
    GPURING_CLOCK_ARRIVAL, /* this machine's, when the frame's data arrived */
    GPURING_CLOCK_DRIVER,  /* this machine's, as the camera's driver stamped the frame */
    GPURING_CLOCK_CAMERA,  /* the camera's own */
};

/* A slot that the caller holds. The library allocates this struct, and it stays valid until the
 * frame is published, cancelled or released, even after its producer, consumer and ring are freed.
 */
struct gpuring_frame {
    void *data;        /* read-only, except for producers and stages */
    uint64_t offset;   /* of data in the ring's memory */
    uint64_t capacity; /* bytes at data */
    void *metadata;    /* host memory, aligned to 64; writable when data is */
    uint32_t metadata_capacity;
    uint32_t slot;

    /* A producer or stage may set these. A reserved frame starts as capacity bytes, with no
     * metadata and no time. */
    uint64_t used; /* bytes; for an image or tensor the library takes it from desc */
    uint64_t metadata_used;
    uint64_t source_number; /* the source's own frame number */
    int64_t source_time_ns; /* on the source's own clock, or GPURING_NO_TIME */
    struct gpuring_desc desc;

    /* Acquiring sets these. The last three count frames since this reader's previous one. */
    uint64_t sequence;       /* from 0, in order of publishing */
    int64_t publish_time_ns; /* CLOCK_MONOTONIC */
    uint32_t producer;       /* its member id */
    uint32_t reserved;
    uint64_t skipped; /* passed over, overwritten, or dropped by a stage */
    uint64_t lost;    /* left unfinished by a crash */
    uint64_t dropped; /* never published: see gpuring_producer_drop() */

    /* Since 0.2. A producer or stage may set these too. They start as zero. */
    int64_t capture_time_ns;
    uint32_t capture_clock; /* enum gpuring_clock */
    uint32_t damaged;       /* 1 when data was lost on the way, so that the content may be wrong */
    uint32_t parts;         /* which gpuring_add_part() counts; lower it to drop the last ones */
    uint32_t reserved_2;
};

/* For spin_ns: sleep at once. Its default, 0, spins for 20 us on an idle ring, for up to 500 us
 * around the time when pending GPU work is expected to end, and, within 2.4% of a CPU, when the
 * next frame of a regular stream is due. */
#define GPURING_NO_SPIN INT64_C(-1)

/* == Parts ==
 *
 * Since 0.2. A frame may hold several named images and tensors, such as a picture and its boxes.
 * The first part is the frame itself, with the frame's desc and used, and is all that a program
 * sees if it knows nothing of parts. The others lie beyond it in the slot. A frame that was given
 * no parts has a count of 0.
 */

#define GPURING_MAX_PARTS 64

/* Every part starts at a multiple of this. Round each part's size up to it to size a slot. */
#define GPURING_PART_ALIGN 256

struct gpuring_part {
    uint32_t struct_size;
    uint32_t index;
    void *data;      /* as the frame's; NULL from gpuring_get_slot_part() */
    uint64_t offset; /* of data, from the frame's start */
    uint64_t used;   /* bytes, which may be 0 */
    struct gpuring_desc desc;
    char name[64]; /* "" for a first part that was described through the frame */
};

/* Makes room for a part in a producer's or stage's frame, and says where to write it. No byte is
 * moved or cleared. A name is 1 to 63 bytes of UTF-8 with no control character. part may be NULL.
 *
 * If a producer has left the frame's desc and used as they were, the part becomes the first. A name
 * that the frame has already is described anew: the part stays where it is if it fits, and
 * otherwise goes after the others. The first part cannot move, and a stage that grows it into the
 * others through the frame's desc drops them.
 *
 * It gives -ENOSPC if the slot has no room, or the frame has GPURING_MAX_PARTS. */
int gpuring_add_part(struct gpuring_frame *frame, const char *name, const struct gpuring_desc *desc,
                     struct gpuring_part *part);

/* Describes a held frame's part with an index, or gives -ENOENT past the last. */
int gpuring_get_part(const struct gpuring_frame *frame, uint32_t index, struct gpuring_part *part);

/* Describes a held frame's part with a name, or gives -ENOENT. */
int gpuring_find_part(const struct gpuring_frame *frame, const char *name,
                      struct gpuring_part *part);

/* == Producing == */

struct gpuring_producer_options {
    uint32_t struct_size;
    uint32_t max_holds; /* frames reserved at once, up to the slots; default 1 */
    int64_t spin_ns;    /* how long a wait spins before it sleeps */
};

/* Joins a ring as a producer. options may be NULL. It gives -EUSERS when the ring has 62
 * producers and consumers, -ENOSPC when there are too few slots for everyone's holds, and -EIO
 * once this process's CUDA context has failed. */
int gpuring_producer_new(struct gpuring *ring, const struct gpuring_producer_options *options,
                         struct gpuring_producer **producer);

/* Leaves the ring once every reserved frame is published or cancelled, and waits for the GPU
 * work behind them. When the last producer leaves, the stream ends. producer may be NULL. */
void gpuring_producer_free(struct gpuring_producer *producer);

/* Since 0.2. Makes the producer's leaving a failure, which readers see as they see a crash. The
 * frames that it has published still arrive. Free it as usual. producer may be NULL. */
void gpuring_producer_fail(struct gpuring_producer *producer);

/* Borrows the oldest free slot, or a nearly oldest one while many are held. It gives -ETIMEDOUT (if
 * it waited, the message names for whom), -ENOBUFS at the hold limit, -ESTALE when the ring was
 * replaced, -ECANCELED when interrupted, or -EIO once this process's CUDA context has failed.
 *
 * The slot's bytes and metadata bytes are as their last writer left them, even one that cancelled
 * or crashed. Those of a new device ring are undefined, and those of a new host ring are zero. */
int gpuring_reserve(struct gpuring_producer *producer, int64_t timeout_ns,
                    struct gpuring_frame **frame);

/* Publishes a reserved frame, ordered after the work queued on stream, without waiting for it.
 * After -EINVAL (a description that does not fit, a capturing stream) the caller still holds the
 * frame; after any other result it does not. */
int gpuring_publish(struct gpuring_frame *frame, gpuring_stream stream);

/* Gives a reserved frame back unpublished. For a stage, drops the frame from the stream. The
 * slot is reused after the work queued on stream. It fails as gpuring_publish() does. */
int gpuring_cancel(struct gpuring_frame *frame, gpuring_stream stream);

/* Counts one frame of the source that will not be published, so that readers see the gap. */
int gpuring_producer_drop(struct gpuring_producer *producer);

/* Waits until at least count consumers have joined. It fails as gpuring_reserve() does. */
int gpuring_producer_wait_consumers(struct gpuring_producer *producer, uint32_t count,
                                    int64_t timeout_ns);

/* While on is non-zero, every wait of this producer gives -ECANCELED. Safe in a signal handler.
 * Signals themselves end no wait, except with GPURING_INTERRUPTIBLE. */
void gpuring_producer_interrupt(struct gpuring_producer *producer, int on);

/* A descriptor for poll or epoll, readable when gpuring_reserve() has a slot or an error to
 * give, other than the hold limit. The producer owns it; never read it. One thread serves all such
 * descriptors of a process. Asking must not overlap with another call on this producer or its
 * frames. */
int gpuring_producer_fd(struct gpuring_producer *producer);

/* == Consuming == */

enum gpuring_role {
    GPURING_LOSSLESS, /* every frame, in order; the producer waits for it */
    GPURING_LOSSY,    /* in order, losing the oldest when a ring behind; never slows anyone */
    GPURING_LATEST,   /* the newest finished frame; never slows anyone */
    GPURING_WORKER,   /* each frame goes to one member of a group, which is lossless */
    GPURING_STAGE,    /* every frame, writable, before later stages and all other readers */
    GPURING_PRODUCER, /* only in gpuring_member_info */
};

enum gpuring_consumer_flag {
    /* Start at the newest finished frame, not the next. If a later one is already overwritten, a
     * lossless reader or group starts after that. A stage, and a worker whose group has members,
     * carry on from the cursor that they share. */
    GPURING_START_NEWEST = 1 << 0,
    /* Acquire a frame before its GPU work ends, and make the stream wait for it. Not for latest
     * readers and stages. See gpuring_consumer_verify(). */
    GPURING_EARLY = 1 << 1,
    /* Keep a worker's group while it has no member: producers wait for it, as for a stage, until
     * gpuring_remove_group(). The group takes one of the ring's 62 member ids. Since 0.2, for the
     * whole ring. */
    GPURING_DURABLE = 1 << 2,
    /* Since 0.2. Move to the ring that replaces this one. -ESTALE then comes once, like an ending,
     * between the old ring's last frame and the new ring's first. Frames that were missed on the
     * way count as skipped. Not with GPURING_EARLY. See gpuring_consumer_ring(). */
    GPURING_FOLLOW = 1 << 3,
    /* Since 0.2. Start a lossless or lossy reader at the oldest frame that the ring still has.
     * Earlier frames count as skipped, and earlier endings are given in their place. */
    GPURING_START_OLDEST = 1 << 4,
};

struct gpuring_consumer_options {
    uint32_t struct_size;
    uint32_t role;      /* enum gpuring_role */
    uint32_t flags;     /* enum gpuring_consumer_flag */
    uint32_t max_holds; /* frames held at once, up to the slots; default 2 (1 with one slot) */
    int64_t spin_ns;    /* how long a wait spins before it sleeps */
    const char *group;  /* a worker's group: 1 to 63 bytes; 256 names in a ring's life */
    uint32_t stage;     /* a stage's number, from 0; members of one stage share its frames */
    uint32_t reserved;
    /* Up to 62. Unless 0, the stream ends only once this many producers have joined since it last
     * ended, and all have left. Each producer's crash then gives -EOWNERDEAD once, even while
     * others go on, and the end always gives -EPIPE. Since 0.2, for the whole ring. */
    uint64_t producers;
};

/* Joins a ring as a consumer. options may be NULL. It fails as gpuring_producer_new() does. With
 * lossy or latest readers, a ring needs slots for their holds, the producers' and one more. */
int gpuring_consumer_new(struct gpuring *ring, const struct gpuring_consumer_options *options,
                         struct gpuring_consumer **consumer);

/* Stops reading, and waits for the GPU work behind released frames. If frames are still held,
 * the release of the last one does that waiting. consumer may be NULL. */
void gpuring_consumer_free(struct gpuring_consumer *consumer);

/* Borrows the next frame, whose writes have finished. Only GPURING_EARLY uses stream. It gives
 * -EPIPE at the end of the stream, or -EOWNERDEAD if a producer's crash ended it. Each comes
 * once, after the last frame, and the consumer may wait on for another producer. The other
 * failures are those of gpuring_reserve(). */
int gpuring_acquire(struct gpuring_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
                    struct gpuring_frame **frame);

/* Gives a frame back, ordered after the work queued on stream, without waiting for it. A stage
 * passes the frame on, with its changes. It fails as gpuring_publish() does. */
int gpuring_release(struct gpuring_frame *frame, gpuring_stream stream);

/* Since 0.2. Releases the frames of any number of readers and rings, in far less time than one by
 * one. They must not be a stage's, or in different CUDA contexts. After -EINVAL the caller still
 * holds them all; after any other result it holds none. */
int gpuring_release_many(struct gpuring_frame *const *frames, size_t count, gpuring_stream stream);

/* Says how a frame acquired early turned out, before or after its release: 0 if its writes
 * finished, -EINPROGRESS, or -EOWNERDEAD if its writer crashed, so that results made from it
 * must be discarded. It gives -ENODATA when a much later crash has erased the record. */
int gpuring_consumer_verify(struct gpuring_consumer *consumer, uint64_t sequence);

/* Since 0.2. The ring that the consumer reads, which changes when gpuring_acquire() gives -ESTALE
 * with GPURING_FOLLOW. Its slots, and even its kind of memory, may differ. Close the handle when
 * done. */
int gpuring_consumer_ring(struct gpuring_consumer *consumer, struct gpuring **ring);

/* Since 0.2. Makes a durable group a plain one, so that producers no longer wait while it has no
 * member. It gives -ENOENT if the ring has no durable group of this name. */
int gpuring_remove_group(struct gpuring *ring, const char *group);

/* As gpuring_producer_interrupt(), for a consumer. */
void gpuring_consumer_interrupt(struct gpuring_consumer *consumer, int on);

/* As gpuring_producer_fd(), for gpuring_acquire(). GPU completion makes it readable too. */
int gpuring_consumer_fd(struct gpuring_consumer *consumer);

/* == Copying, for callers with no CUDA code of their own == */

/* Copies size bytes at source into a writable frame, whose desc is already set. For an image,
 * layout gives the offsets and pitches at source, and NULL means tightly packed. Other content
 * is copied as it lies; for plain bytes, size becomes frame->used.
 *
 * On a device ring, source may be host or device memory, and the copy is queued on stream: keep
 * source unchanged until it has run. GPURING_NO_STREAM copies before returning. */
int gpuring_copy_in(struct gpuring_frame *frame, const void *source, size_t size,
                    const struct gpuring_image *layout, gpuring_stream stream);

/* The reverse of gpuring_copy_in(). size is the room at target. */
int gpuring_copy_out(const struct gpuring_frame *frame, void *target, size_t size,
                     const struct gpuring_image *layout, gpuring_stream stream);

/* Allocates private memory of a kind: on the ring's GPU, or on the host. With CUDA, host memory
 * is pinned, so copies from it overlap with the caller's work. */
int gpuring_buffer_new(struct gpuring *ring, uint32_t kind, size_t size, void **buffer);

/* Copies between buffers or any other memory that gpuring_copy_in() takes, in the same way. */
int gpuring_buffer_copy(struct gpuring *ring, void *target, const void *source, size_t size,
                        gpuring_stream stream);

/* Frees a buffer of this ring, which may be closed by now. buffer may be NULL. */
void gpuring_buffer_free(struct gpuring *ring, void *buffer);

/* Waits for the work queued on stream. */
int gpuring_stream_sync(struct gpuring *ring, gpuring_stream stream);

/* Makes later work on then wait for the work now queued on first, without blocking. Use it to
 * release a frame that several streams have used. */
int gpuring_stream_order(struct gpuring *ring, gpuring_stream first, gpuring_stream then);

/* == Looking inside ==
 *
 * These calls only read, and block nobody. On a running ring, the fields of one answer may be
 * from slightly different moments. Names come from other processes: escape them for display.
 */

/* Since 0.2. How a handle came by its ring. */
enum gpuring_origin { GPURING_JOINED, GPURING_CREATED, GPURING_REPLACED_ANOTHER };

struct gpuring_status {
    uint32_t struct_size;
    uint32_t stages;
    uint32_t member_ids; /* member ids are below this */
    uint32_t producers, consumers;
    uint32_t replaced;     /* 1 once another ring has taken the name */
    uint32_t full;         /* 1 when a producer would find no free slot */
    int32_t absent_stage;  /* the stage with no member that keeps the ring full, or -1 */
    uint64_t published;    /* which is also the next sequence number */
    uint64_t dropped;      /* by producers, before publishing */
    uint64_t control_size; /* bytes of shared memory */
    char gpu_name[64];

    /* Since 0.2. */
    uint32_t origin;     /* enum gpuring_origin */
    uint32_t unix_group; /* the number of the group that is let in, or UINT32_MAX */
};

struct gpuring_member_info {
    uint32_t struct_size;
    uint32_t id;
    uint32_t role; /* enum gpuring_role */
    uint32_t stage;
    int32_t pid;       /* in its own PID namespace */
    uint32_t leaving;  /* 1 when freed or dead, while it may still use slots */
    uint32_t blocking; /* 1 when it keeps the ring full */
    uint32_t holds, max_holds;
    uint32_t reserved;
    /* A consumer's range of sequence numbers: received + skipped + lost = next - first. Workers
     * and stages show their group's totals, where the frames that a dead one held are lost. A
     * group counts what it missed while it had no member as skipped. */
    uint64_t first, next, received, skipped, lost;
    uint64_t published, dropped; /* by a producer */
    char process[16];
    char group[64];

    /* Since 0.2. */
    uint32_t durable; /* 1 for a worker whose group is durable */
    uint32_t absent;  /* 1 when this is no process, but a durable group that has no member */
};

enum gpuring_slot_state {
    GPURING_SLOT_EMPTY,   /* no frame */
    GPURING_SLOT_WRITING, /* reserved by a producer */
    GPURING_SLOT_PENDING, /* published, and waiting for GPU work or a stage */
    GPURING_SLOT_UNREAD,  /* finished, and a lossless reader or group has yet to take it */
    GPURING_SLOT_HELD,    /* a reader or its stream is using it */
    GPURING_SLOT_FREE,    /* holds an old frame, and may be reused */
};

struct gpuring_slot_info {
    uint32_t struct_size;
    uint32_t state;   /* enum gpuring_slot_state */
    uint64_t holders; /* one bit for each member id */
    /* Its frame, unless the slot is empty or being written. */
    uint64_t sequence;
    int64_t publish_time_ns;
    uint64_t used;
    struct gpuring_desc desc;
};

struct gpuring_gpu_info {
    uint32_t struct_size;
    int32_t driver_version; /* 13000 for CUDA 13.0; 0 when no driver loads */
    int32_t ordinal;        /* -1 when the GPU was not found */
    uint32_t can_export;    /* 1 when it shares memory as POSIX descriptors */
    uint32_t stream_ops;    /* 1 when stream memory operations work */
    uint32_t mps;           /* 1 when this process is an MPS client */
    uint64_t memory_total, memory_free;
    uint8_t uuid[16];
    char name[64];

    /* Since 0.2. */
    uint32_t mps_known; /* 0 when the driver cannot tell, as before CUDA 12.3 */
    uint32_t reserved;
};

enum gpuring_source_state {
    GPURING_SOURCE_CONNECTING = 1,
    GPURING_SOURCE_RUNNING,
    GPURING_SOURCE_RETRYING, /* it is off, silent or refusing */
};

enum gpuring_decoder { GPURING_DECODER_NONE, GPURING_DECODER_CPU, GPURING_DECODER_GPU };

/* Since 0.2. What a producer says of the camera or file behind it. */
struct gpuring_source_info {
    uint32_t struct_size;
    uint32_t state;   /* enum gpuring_source_state */
    uint32_t decoder; /* enum gpuring_decoder */
    uint32_t width, height;
    uint32_t reconnections;
    double rate; /* frames a second, as measured lately */
};

/* Calls visit with the name of each ring that the caller may reach and that has a member, in
 * order of name. A non-zero result from visit ends the walk, and is returned. */
int gpuring_list(int (*visit)(const char *name, void *context), void *context);

/* Describes a ring as a whole. */
int gpuring_get_status(struct gpuring *ring, struct gpuring_status *status);

/* Describes the member with an id, or gives -ENOENT. */
int gpuring_get_member(struct gpuring *ring, uint32_t id, struct gpuring_member_info *info);

/* Describes this producer. */
int gpuring_producer_info(struct gpuring_producer *producer, struct gpuring_member_info *info);

/* Describes this consumer. With GPURING_FOLLOW, received, skipped and lost include earlier rings.
 */
int gpuring_consumer_info(struct gpuring_consumer *consumer, struct gpuring_member_info *info);

/* Since 0.2. Shows other processes the state of a producer's source. */
int gpuring_producer_set_source(struct gpuring_producer *producer,
                                const struct gpuring_source_info *info);

/* Since 0.2. Gives what the producer with an id last said of its source, or -ENOENT. */
int gpuring_get_source(struct gpuring *ring, uint32_t id, struct gpuring_source_info *info);

/* Describes one slot. */
int gpuring_get_slot(struct gpuring *ring, uint32_t slot, struct gpuring_slot_info *info);

/* Since 0.2. As gpuring_get_part(), for the frame in a slot. */
int gpuring_get_slot_part(struct gpuring *ring, uint32_t slot, uint32_t index,
                          struct gpuring_part *part);

/* Tries a GPU, named as in gpuring_options, and gives 0 if it can hold a ring. On failure, info
 * has what was learnt so far. info may be NULL. This starts CUDA in the calling process. */
int gpuring_probe(const char *gpu, struct gpuring_gpu_info *info);

#ifdef __cplusplus
}
#endif

#endif
