/* A drive whose graph counts its runs, and checks that they agree with the frames. */
#ifndef DRIVING_H
#define DRIVING_H

#include <gpuring_drive.h>

#include "harness.h"

extern struct driven {
    struct gpuring_drive *drive;
    void *buffer; /* of FRAME_SIZE bytes, on the device */
    uint64_t received;
} driven;

/* For me.consumer, on the stream READING. The options default to that graph and buffer. */
#define try_drive(...) new_drive(SIZED(gpuring_drive_options, __VA_ARGS__))
int new_drive(struct gpuring_drive_options options);
gpuring_graph counting_graph(bool calls_host);

/* Sets me.frame. A frame counts as received. */
int try_driven(int64_t timeout_ns);

/* Checks that the buffer has the frame's bytes, releases the frame, and gives its number. */
uint64_t release_driven(void);

/* Waits for the stream, and insists on one run for each frame. */
void compare_runs(void);
void end_drive(void);

#endif
