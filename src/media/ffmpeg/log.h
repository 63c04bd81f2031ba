/* FFmpeg explains its failures only in its log, and has one log callback for the whole process.
 * So the module takes that callback, prints nothing, and hands each error to the object that is
 * calling FFmpeg on that thread. Errors on FFmpeg's own threads are dropped. */
#ifndef MEDIA_FFMPEG_LOG_H
#define MEDIA_FFMPEG_LOG_H

#include "media/text.h"

/* Zero it first. */
struct log_capture {
    struct text last_error;

    /* Some containers skip damage, or end early, with no sign but an error in the log. */
    const void *container;
    struct text first_container_error;
};

/* Each of the module's entry points brackets its work with these, so that an object may change
 * threads between calls, and a thread may serve several objects. */
void log_capture_begin(struct log_capture *capture);
void log_capture_end(void);

/* The text of an error code, with the last error logged, which is then forgotten. */
struct text log_explain(struct log_capture *capture, int code);

#endif
