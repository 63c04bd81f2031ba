/* gpuring: a named ring of GPU frame slots that processes share with no copies. */
#ifndef GPURING_H
#define GPURING_H

#include "gpuring_desc.h"    /* images and tensors */
#include "gpuring_inspect.h" /* looking inside */
#include "gpuring_ring.h"    /* rings, producers and consumers */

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
 * The processes of one ring need libraries with the same layout version. Any other is refused with
 * -EPROTO.
 */

#define GPURING_VERSION_MAJOR 0
#define GPURING_VERSION_MINOR 3
#define GPURING_VERSION_PATCH 0

/* Room for any message, with its final NUL. */
#define GPURING_ERROR_SIZE 768

/* The cause and remedy of this thread's last failure, as one line of printable text. The
 * thread's next call that fails, waits, attaches or lists may replace it. */
const char *gpuring_error(void);

/* The version of the library in use, such as "0.3.0". */
const char *gpuring_version(void);

#ifdef __cplusplus
}
#endif

#endif
