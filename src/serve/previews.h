/* The latest picture of each ring that someone is looking at. All viewers share it. A ring has a
 * thread while it is asked for, and each request makes that thread take one more picture. */
#ifndef SERVE_PREVIEWS_H
#define SERVE_PREVIEWS_H

#include "serve/ring_table.h"

struct preview_request {
    char name[RING_NAME_SIZE];
    uint64_t side;        /* the longer one, in pixels */
    uint64_t known_stamp; /* of the picture that the viewer has, or 0 */
};

/* Waits for nothing. Prints a line of JSON with an object for each request, and then the JPEGs that
 * the viewer lacks, one after another. */
void previews_print(FILE *out, const struct preview_request *requests, size_t count);

/* After a request to stop, waits until every thread has left its ring. */
void previews_wait(void);

#endif
