/* gpuring: rings, frames and their members. Include gpuring.h, which has the conventions. */
#ifndef GPURING_RING_H
#define GPURING_RING_H

#include <stddef.h>

#include "gpuring_desc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* == Rings == */

/* A timeout or a spin with no end. It is the int64_t -2. */
#define GPURING_FOREVER INT64_C(-2)

struct gpuring;
struct gpuring_producer;
struct gpuring_consumer;

/* A CUstream or a cudaStream_t. NULL is the legacy default stream of the ring's context, and
 * GPURING_NO_STREAM says that the work is already done. Without CUDA (a host ring
 * without GPURING_FOR_GPU, or GPURING_NO_CUDA) those two mean the same, and any other stream is
 * refused. */
typedef struct CUstream_st *gpuring_stream;

/* The work is already done. It is the pointer -1, with every bit set. */
#define GPURING_NO_STREAM ((gpuring_stream)(intptr_t)-1)

/* Every stream of the ring's context, for callers that cannot tell which ones used a frame. Not
 * for copies or early acquire. With a driver older than CUDA 12.5, it waits for the context. It
 * is the pointer -2. */
#define GPURING_ALL_STREAMS ((gpuring_stream)(intptr_t)-2)

/* Bytes of a ring's name, of a group's, and of a member's label. */
#define GPURING_MAX_NAME 200
#define GPURING_MAX_GROUP_NAME 63
#define GPURING_MAX_LABEL 63

/* Bytes of one slot, which is 1 TiB, and of one frame's metadata. */
#define GPURING_MAX_SLOT_SIZE 0x10000000000ULL
#define GPURING_MAX_METADATA 65536

#define GPURING_MAX_SLOTS 4096
#define GPURING_MAX_STAGES 15

/* Producers, consumers and durable groups of one ring. */
#define GPURING_MAX_MEMBERS 62

#define GPURING_DEFAULT_SLOTS 10
#define GPURING_DEFAULT_METADATA 256

enum gpuring_memory_kind { GPURING_MEMORY_DEVICE, GPURING_MEMORY_HOST };

enum gpuring_flag {
    /* Supersede a ring of this name that is not compatible. Its members get -ESTALE. */
    GPURING_REPLACE = 1 << 0,
    /* Do not load CUDA: attach to inspect a device ring, keep it alive or import it elsewhere.
     * Its frames have an offset, and no data pointer. */
    GPURING_NO_CUDA = 1 << 1,
    /* For drivers without stream memory operations: publish and release wait for the stream. */
    GPURING_SYNC_STREAMS = 1 << 2,
    /* Choose the memory, whatever the options' field says: an existing ring's kind, else
     * the GPU if it can hold rings, else the host. Naming a GPU chooses it. A ring that is too
     * large for a usable GPU is still an error. After making a new ring on the host,
     * gpuring_error() says why the GPU would not do. */
    GPURING_AUTO_MEMORY = 1 << 3,
    /* Take what the options leave at zero from an existing ring, both to join it and to
     * replace it: the slots, stages, metadata size, GPU and Unix group. */
    GPURING_INHERIT = 1 << 4,
    /* Give a new device ring slots of at least GPURING_SMALLEST_UPLOAD bytes. */
    GPURING_PAD_SLOTS = 1 << 5,
    /* Let a GPU reach a host ring: its slots are pinned, and this handle's members take streams
     * as on a device ring, so a release follows the upload or kernel that reads the slot. The gpu
     * option names the GPU, also when opening. Other members need no CUDA. A device ring ignores
     * this. */
    GPURING_FOR_GPU = 1 << 6,
    /* A signal handler that runs while one of this handle's members is asleep ends that
     * wait with -EINTR, as it ends sem_wait(). This is for languages that defer their handlers. */
    GPURING_INTERRUPTIBLE = 1 << 7,
    /* Open the ring to look at it, and change nothing for its users. An observer does not keep the
     * ring's name or delay a creator, even while stopped. It may have only lossy and latest
     * readers, which do not count as consumers. Close it once the status says abandoned. */
    GPURING_OBSERVE = 1 << 8,
    /* slot_size is only where a new ring starts: it grows, as one with no slot_size does. */
    GPURING_GROW = 1 << 9,
    /* Make no CUDA context, which saves hundreds of MiB, for a producer that writes through another
     * API. A device ring is as with GPURING_NO_CUDA, but can be created and can grow. */
    GPURING_NO_CONTEXT = 1 << 10,
};

/* An upload of a few KiB takes a turn on the compute engine, which costs other processes
 * a context switch. One that is padded to this many bytes does not. */
#define GPURING_SMALLEST_UPLOAD 65536

struct gpuring_options {
    uint32_t struct_size;
    uint32_t flags; /* enum gpuring_flag */
    /* While this points to a non-zero value, creating and opening give -ECANCELED. */
    const volatile int *interrupt;

    /* Only gpuring_create() reads the rest. */
    uint64_t slot_size;     /* bytes, up to 1 TiB; default a ring that grows with its frames */
    uint32_t slots;         /* up to 4,096; default 10 */
    uint32_t stages;        /* up to 15 */
    uint32_t metadata_size; /* bytes a frame, up to 65,536; default 256 */
    uint32_t memory;        /* enum gpuring_memory_kind */
    const char *gpu;        /* "1" or "GPU-<uuid>"; default the current context's, else 0 */
    const char *unix_group; /* name or number of a group to let in; default none */
    int64_t timeout_ns;     /* for an existing ring's members to answer; default 10 s */
    uint64_t max_slot_size; /* how far a new ring may grow; default 1 TiB */
};

/* Creates a ring, or joins the one of this name if it is compatible: the same memory kind,
 * stages and Unix group, slots and metadata at least as large, and the same slot count and GPU
 * where the options give them. Otherwise it gives -EEXIST. A ring that can grow to slot_size does.
 *
 * Readers that were waiting for the name get up to a second to attach, before this returns.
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
 * Other failures include -ETIMEDOUT, -EACCES, -ENODEV and, for another layout version, -EPROTO.
 *
 * If it had to wait, the handle's first reader starts at the oldest frame, and counts any that it
 * missed. The ring keeps its frames for that reader for 2 s after this call returns. */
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

    const void *device_base; /* base, as the GPU reads it; NULL without CUDA */

    uint64_t max_slot_size; /* how far the ring may grow, which is slot_size if it does not */
    uint32_t generation;    /* 0, and one more for each growth */
    uint32_t grows;         /* 1 unless its slots are fixed */
};

/* Describes a ring's newest memory, with no address, and with -1 for the descriptor. */
int gpuring_describe_memory(struct gpuring *ring, struct gpuring_memory *memory);

/* Describes the memory that the handle's frames lie in, with its addresses and descriptor.
 *
 * When the ring grows, these go out of date. So each member of a handle that has made this call
 * gives -ESTALE once, before its first frame in other memory. Make the call again, and carry on: no
 * frame is lost. To handle growth with no error, or with several members, use
 * gpuring_frame_memory() instead. */
int gpuring_get_memory(struct gpuring *ring, struct gpuring_memory *memory);

/* == Frames == */

/* The lowest int64_t, -9223372036854775808. */
#define GPURING_NO_TIME INT64_MIN

/* Where a capture time comes from. All count from the Unix epoch, so they can be
 * compared as far as the clocks behind them agree. */
enum gpuring_clock {
    GPURING_CLOCK_NONE,    /* the frame has no capture time */
    GPURING_CLOCK_ARRIVAL, /* this machine's, when the frame's data arrived */
    GPURING_CLOCK_DRIVER,  /* this machine's, as the camera's driver stamped the frame */
    GPURING_CLOCK_CAMERA,  /* the camera's own */
};

/* No two frames have the same, whatever restarts. */
struct gpuring_frame_id {
    uint64_t ring; /* the ring's random id, as in gpuring_status */
    uint64_t sequence;
};

/* Where a result comes from: the first frame of its chain, such as a camera's. It is a plain value,
 * which may be kept or sent anywhere. All zero is no origin. */
struct gpuring_frame_origin {
    struct gpuring_frame_id id;        /* of the first frame */
    struct gpuring_frame_id source_id; /* as that frame's */
    struct gpuring_frame_id parent;    /* the step before this one, which may be the first */
    /* The first frame's. Its publish time is GPURING_NO_TIME if that was on another machine, or
     * in an earlier run that was recorded. */
    int64_t publish_time_ns, capture_time_ns;
    uint32_t capture_clock;
    char ring[GPURING_MAX_NAME + 4]; /* its ring's name */
};

/* A slot that the caller holds. The library allocates this struct, and it stays valid until the
 * frame is published, cancelled or released, even after its producer, consumer and ring are freed.
 */
struct gpuring_frame {
    void *data;        /* read-only, except for producers and stages */
    uint64_t offset;   /* of data in the memory of its generation */
    uint64_t capacity; /* bytes at data; a stage's end where the second part starts */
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
    uint64_t lost;    /* left unfinished by a crash, or by a worker of this group */
    uint64_t dropped; /* never published: see gpuring_producer_drop() */

    /* A producer or stage may set these too. They start as zero. */
    int64_t capture_time_ns;
    uint32_t capture_clock; /* enum gpuring_clock */
    uint32_t damaged;       /* 1 when data was lost on the way, so that the content may be wrong */
    uint32_t parts;         /* which gpuring_add_part() counts; lower it to drop the last ones */
    uint32_t reserved_2;

    struct gpuring_frame_id id; /* acquiring sets it */
    uint32_t generation;        /* of the memory that it lies in */
    uint32_t reserved_3;

    /* The id that a replayed or imported frame had where it was first published, or zero. */
    struct gpuring_frame_id source_id;
    /* A producer or stage may set it: see gpuring_origin_of(). */
    struct gpuring_frame_origin origin;
};

/* Gives the origin for a result that is made from an acquired frame: the frame's own origin, or
 * else the frame itself, and with the frame as parent. Call it while the frame is held, as in
 * gpuring_origin_of(picture, &result->origin). A batch's row has its own ready. */
int gpuring_origin_of(const struct gpuring_frame *frame, struct gpuring_frame_origin *origin);

/* As gpuring_get_memory(), for the memory that a held frame lies in. Ask whenever a frame's
 * generation is not the one that you know. The addresses serve for every frame of that generation,
 * and the descriptor lasts while this frame is held. */
int gpuring_frame_memory(const struct gpuring_frame *frame, struct gpuring_memory *memory);

/* Keeps a held frame's addresses mapped in this process after it is given back, whatever the ring
 * grows to. Its bytes are not kept. This is for wrappers whose users may keep a pointer. */
int gpuring_keep_mapping(const struct gpuring_frame *frame);

/* Undoes one gpuring_keep_mapping(), on the handle that the frame came through. */
void gpuring_release_mapping(struct gpuring *ring, uint32_t generation);

/* A frame's facts as lists, for code that handles them all: each calls X(type, field). The first
 * has those that a writer sets, beside the content and metadata. The second has those that
 * acquiring sets. Later releases add to both. */
#define GPURING_WRITTEN_FACTS(X)                                                                   \
    X(uint64_t, source_number)                                                                     \
    X(int64_t, source_time_ns)                                                                     \
    X(int64_t, capture_time_ns) X(uint32_t, capture_clock) X(uint32_t, damaged)
#define GPURING_ACQUIRED_FACTS(X)                                                                  \
    X(uint64_t, sequence)                                                                          \
    X(int64_t, publish_time_ns)                                                                    \
    X(uint32_t, producer) X(uint64_t, skipped) X(uint64_t, lost) X(uint64_t, dropped)

/* For spin_ns: sleep at once. It is the int64_t -1. The default, 0, spins for 20 us on an idle
 * ring, for up to 500 us around the time when pending GPU work is expected to end, and, within 2.4%
 * of a CPU, when the next frame of a regular stream is due. GPURING_FOREVER never sleeps. */
#define GPURING_NO_SPIN INT64_C(-1)

/* == Parts ==
 *
 * A frame may hold several named images and tensors, such as a picture and its boxes.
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
 * otherwise goes after the others. The first part cannot move or grow into the others, unless
 * they are dropped first.
 *
 * It gives -ENOSPC if the slot has no room, or the frame has GPURING_MAX_PARTS, and -ENOMEM if
 * /dev/shm has none for the ring's table of parts. */
int gpuring_add_part(struct gpuring_frame *frame, const char *name, const struct gpuring_desc *desc,
                     struct gpuring_part *part);

/* Grows the ring, if need be, so that a part of this many bytes can be added to a frame. It fails
 * as gpuring_reserve_size() does, and the caller still holds the frame.
 *
 * Addresses that were given out stay good. A part that needs the new memory lies there, so find it
 * by its data and not by its offset. Publishing or releasing then copies the frame's other parts
 * beside it, on its stream. Only frames that began in the older memory cost that copy. */
int gpuring_make_room(struct gpuring_frame *frame, uint64_t size);

/* Describes a held frame's part with an index, or gives -ENOENT past the last. */
int gpuring_get_part(const struct gpuring_frame *frame, uint32_t index, struct gpuring_part *part);

/* Describes a held frame's part with a name, or gives -ENOENT. */
int gpuring_find_part(const struct gpuring_frame *frame, const char *name,
                      struct gpuring_part *part);

/* Makes a reader's frame stand for the parts whose names start with prefix, which must be its last
 * ones, and not its first. They lose that prefix, and the first of them becomes the frame itself.
 * With no such part the frame becomes empty. No byte moves, and other readers see no change. It can
 * be done once for each frame. */
int gpuring_select_parts(struct gpuring_frame *frame, const char *prefix);

/* == Producing == */

enum gpuring_producer_flag {
    /* The source cannot wait, as a camera cannot. A lossless reader or group that is a ring behind
     * loses its own oldest frames, which it counts as skipped. Stages still hold frames back. */
    GPURING_PRODUCER_LIVE = 1 << 0,
    /* Refuse to join, with -EBUSY, if the ring has another producer. */
    GPURING_PRODUCER_ALONE = 1 << 1,
    /* It fills frames early and keeps them until they are due, as a player does. `gpuring why` then
     * counts its holds as no delay. */
    GPURING_PRODUCER_PACED = 1 << 2,
};

struct gpuring_producer_options {
    uint32_t struct_size;
    uint32_t max_holds; /* frames reserved at once, up to the slots; default 1 */
    int64_t spin_ns;    /* how long a wait spins before it sleeps */
    uint64_t flags;     /* enum gpuring_producer_flag */
    const char *label;  /* its name in the tools; default as gpuring_label_process() says */
};

/* Joins a ring as a producer. options may be NULL. It gives -EUSERS when the ring has 62
 * producers and consumers, -ENOSPC when there are too few slots for everyone's holds, and -EIO
 * once this process's CUDA context has failed. */
int gpuring_producer_new(struct gpuring *ring, const struct gpuring_producer_options *options,
                         struct gpuring_producer **producer);

/* Leaves the ring once every reserved frame is published or cancelled, and waits for the GPU
 * work behind them. When the last producer leaves, the stream ends. producer may be NULL. */
void gpuring_producer_free(struct gpuring_producer *producer);

/* Gives a handle with GPURING_NO_CONTEXT its context after all, so that later frames have a data
 * pointer and take streams. The handle must have no other member and no buffer, and the producer no
 * frame, or this gives -EBUSY. On any other handle it does nothing. */
int gpuring_producer_start_cuda(struct gpuring_producer *producer);

/* Makes the producer's leaving a failure, which readers see as they see a crash. The
 * frames that it has published still arrive. Free it as usual. producer may be NULL. */
void gpuring_producer_fail(struct gpuring_producer *producer);

/* Borrows the oldest free slot, or a nearly oldest one while many are held. It gives -ETIMEDOUT (if
 * it waited, the message names for whom), -ENOBUFS at the hold limit, -ESTALE when the ring was
 * replaced, -ECANCELED when interrupted, or -EIO once this process's CUDA context has failed.
 *
 * The slot's bytes and metadata bytes are as their last writer left them, even one that cancelled
 * or crashed. New memory, as after growth, is undefined on a device and zero on the host. */
int gpuring_reserve(struct gpuring_producer *producer, int64_t timeout_ns,
                    struct gpuring_frame **frame);

/* As gpuring_reserve(), for a frame that starts as size bytes. If the slots are smaller, the ring
 * grows first, to at least twice their size. Readers need do nothing, and old memory is freed once
 * no slot uses it. It also gives -ENOSPC beyond the ring's max_slot_size, and -ENOMEM. The ring
 * runs on after both. */
int gpuring_reserve_size(struct gpuring_producer *producer, uint64_t size, int64_t timeout_ns,
                         struct gpuring_frame **frame);

/* Publishes a reserved frame, ordered after the work queued on stream, without waiting for it.
 * After -EINVAL (a description that does not fit, a capturing stream) the caller still holds the
 * frame; after any other result it does not. */
int gpuring_publish(struct gpuring_frame *frame, gpuring_stream stream);

/* Gives the id of the frame that this producer published last, or -ENOENT. Asking must not overlap
 * with its publishing. */
int gpuring_producer_last_id(struct gpuring_producer *producer, struct gpuring_frame_id *id);

/* Gives a reserved frame back unpublished. For a stage, drops the frame from the stream. For a
 * worker, says that its job failed: the group counts the frame as lost. The slot is reused after
 * the work queued on stream. It fails as gpuring_publish() does. */
int gpuring_cancel(struct gpuring_frame *frame, gpuring_stream stream);

/* Counts one frame of the source that will not be published, so that readers see the gap. */
int gpuring_producer_drop(struct gpuring_producer *producer);

/* As gpuring_producer_drop(), for count frames. One call may count up to 2^48. */
int gpuring_producer_drop_many(struct gpuring_producer *producer, uint64_t count);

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
     * gpuring_remove_group(). The group takes one of the ring's 62 member ids. A replacement
     * inherits it, and counts a queue that had no worker as skipped. */
    GPURING_DURABLE = 1 << 2,
    /* Move to the ring that replaces this one. -ESTALE then comes once, like an ending,
     * between the old ring's last frame and the new ring's first. Frames that were missed on the
     * way count as skipped, and if they cannot be counted, -EOWNERDEAD comes first. A ring that
     * cannot be joined gives its error once, and the reader keeps trying. Not with GPURING_EARLY.
     * See gpuring_consumer_ring(). */
    GPURING_FOLLOW = 1 << 3,
    /* Start a lossless or lossy reader at the oldest frame that the ring still has.
     * Earlier frames count as skipped, and earlier endings are given in their place. */
    GPURING_START_OLDEST = 1 << 4,
    /* max_holds is only the most that is of use. In each ring, take at least one slot, and at most
       half, or less beside other blocking readers. A lossy or latest reader takes two or a third of
       them, as far as they can be spared. A stage may take them all. */
    GPURING_FIT_HOLDS = 1 << 5,
    /* Tell of trouble without waiting for the next frame. Where gpuring_acquire() would wait, it
     * first gives -ENOMSG if frames were lost or skipped, which the next frame then does not count.
     * It gives -ENOLINK once each time that the last stage is left with no member, after the frames
     * that had passed it. Not with GPURING_FOLLOW. */
    GPURING_TELL_LOSSES = 1 << 6,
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
     * others go on, and the end always gives -EPIPE. */
    uint64_t producers;
    const char *label; /* as a producer's */
};

/* Joins a ring as a consumer. options may be NULL. It fails as gpuring_producer_new() does. With
 * lossy or latest readers, a ring needs slots for their holds, the producers' and one more. */
int gpuring_consumer_new(struct gpuring *ring, const struct gpuring_consumer_options *options,
                         struct gpuring_consumer **consumer);

/* Stops reading, and waits for the GPU work behind released frames. If frames are still held,
 * the release of the last one does that waiting. consumer may be NULL. */
void gpuring_consumer_free(struct gpuring_consumer *consumer);

/* Borrows the next frame, whose writes have finished. Only GPURING_EARLY uses stream. It gives
 * -EPIPE at the end of the stream, or -EOWNERDEAD if any producer has crashed since the last
 * ending. Each comes once, after the last frame, and the consumer may wait on for another producer.
 * The other failures are those of gpuring_reserve(). */
int gpuring_acquire(struct gpuring_consumer *consumer, gpuring_stream stream, int64_t timeout_ns,
                    struct gpuring_frame **frame);

/* Lends the frame that an origin names, wherever the reader has got to, and leaves its place and
 * counts as they are. Release it as any other. It counts against max_holds, and never slows a
 * producer. A frame that the reader already holds comes as the same pointer, to be released once
 * more. Not for stages and workers, and not while another thread acquires.
 *
 * It waits only for a frame that is in a stage, on the GPU or yet to be imported. One that is
 * overwritten gives -ENODATA, and how many slots would have kept it, unless slots_needed is NULL.
 * It gives -ENOENT for any other that the ring does not have, and -ENOSPC if a lossless reader's
 * ring cannot spare the slot. The other failures are those of gpuring_reserve(). */
int gpuring_consumer_find(struct gpuring_consumer *consumer,
                          const struct gpuring_frame_origin *origin, int64_t timeout_ns,
                          struct gpuring_frame **frame, uint64_t *slots_needed);

/* Gives a frame back, ordered after the work queued on stream, without waiting for it. A stage
 * passes the frame on, with its changes. It fails as gpuring_publish() does. */
int gpuring_release(struct gpuring_frame *frame, gpuring_stream stream);

/* Passes a stage's frame on as gpuring_release() does, but keeps it for reading. Release it
 * afterwards, to free the slot. After any result but -EINVAL it has been passed on, or lost. */
int gpuring_pass_on(struct gpuring_frame *frame, gpuring_stream stream);

/* Releases the frames of any number of readers and rings, in far less time than one by
 * one. They must not be a stage's, or in different CUDA contexts. After -EINVAL the caller still
 * holds them all; after any other result it holds none. */
int gpuring_release_many(struct gpuring_frame *const *frames, size_t count, gpuring_stream stream);

/* Says how a frame acquired early turned out, before or after its release: 0 if its writes
 * finished, -EINPROGRESS, or -EOWNERDEAD if its writer crashed, so that results made from it
 * must be discarded. It gives -ENODATA when a much later crash has erased the record. */
int gpuring_consumer_verify(struct gpuring_consumer *consumer, uint64_t sequence);

/* Has a reader count the frames before sequence as skipped, even those that a stage or the GPU
 * still has. Any thread may call it. Not for stages and workers, nor with GPURING_FOLLOW. */
int gpuring_consumer_skip_to(struct gpuring_consumer *consumer, uint64_t sequence);

/* The ring that the consumer reads, which changes when gpuring_acquire() gives -ESTALE
 * with GPURING_FOLLOW. Its slots, and even its kind of memory, may differ. Close the handle when
 * done. */
int gpuring_consumer_ring(struct gpuring_consumer *consumer, struct gpuring **ring);

/* Makes a durable group a plain one, so that producers no longer wait while it has no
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

#ifdef __cplusplus
}
#endif

#endif
