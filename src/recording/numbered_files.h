/* The numbered files of a series on the disk, with those of earlier runs: finding them, repairing
 * them and removing the oldest. Only a file that was written under its present number is removed.
 */
#ifndef RECORDING_NUMBERED_FILES_H
#define RECORDING_NUMBERED_FILES_H

#include "carry/bytes.h"
#include "media/context.h"

#include <limits.h>
#include <pthread.h>

/* Set the first two fields, and zero the rest. */
struct numbered_files {
    struct media_context *context;
    const char *path; /* run.mcap stands for run-000001.mcap and so on */

    uint64_t number;                       /* the highest in use */
    struct buffer kept, empty, unfinished; /* of struct numbered_file, oldest first */

    bool is_repairing;
    pthread_t repairer;
    struct media_context repairs;
};

/* Fails if another recorder is writing the series. Unfinished files are repaired on a thread, whose
 * notices go to the context's function. Call numbered_files_close() whatever the result. */
enum media_result numbered_files_open(struct numbered_files *files);

/* Takes the next number, and gives its name. */
void numbered_files_next(struct numbered_files *files, char name[PATH_MAX]);

/* Call it when the last of those is about to be written. It removes the empty files of earlier
 * runs and, unless keep is 0, all but the newest keep of the others. */
enum media_result numbered_files_add(struct numbered_files *files, int fd, uint64_t keep);

/* Waits for the repairs, unless the context is interrupted. */
void numbered_files_close(struct numbered_files *files);

#endif
