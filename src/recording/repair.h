/* Gives the file of a recorder that was killed the index and the end that it lacks. */
#ifndef RECORDING_REPAIR_H
#define RECORDING_REPAIR_H

#include "media/context.h"

enum recording_state {
    RECORDING_FOREIGN, /* not written by gpuring, or unreadable */
    RECORDING_EMPTY,
    RECORDING_UNFINISHED,
    RECORDING_FINISHED,
};

/* Judges by the two ends of the file. */
enum recording_state recording_state(int fd);

/* Whether the file says that it was written as this one of a series. */
bool recording_has_number(int fd, uint64_t number);

/* Works in place, and drops only a last record that is not whole. The file then says that it was
 * cut. After a failure, an interrupt or a kill, it still has every frame. */
enum media_result recording_repair(struct media_context *context, const char *path);

#endif
