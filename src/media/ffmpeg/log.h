/* FFmpeg explains its failures only in its log, and has one log callback for the whole process.
 * So the module takes that callback, prints nothing, and hands each error to the object that is
 * calling FFmpeg on that thread. Errors on FFmpeg's own threads are dropped. */
#ifndef MEDIA_FFMPEG_LOG_H
#define MEDIA_FFMPEG_LOG_H

#include "media/text.h"

/* What FFmpeg tells in no other way. */
enum log_event {
    LOG_DATA_LOST = 1 << 0,
    LOG_GOODBYE = 1 << 1, /* the server ended the stream on purpose */
    LOG_PLAYLIST_LOST = 1 << 2,
    LOG_BAD_CERTIFICATE = 1 << 3,
    LOG_BARRED_PROTOCOL = 1 << 4,
    LOG_REFERENCE_LOST = 1 << 5, /* the decoder made up a frame to predict from */
};

/* Zero it first. */
struct log_capture {
    /* Keeps no line that quotes a string, which could be any part of an address. */
    bool discreet;
    struct text last_error;
    unsigned events;
    unsigned late_packets; /* of RTP, which FFmpeg has dropped */

    /* Some containers skip damage, or end early, with no sign but an error in the log. */
    const void *container;
    struct text first_container_error;

    /* Unless NULL, this gets each of FFmpeg's own connections just before it is opened, as long as
     * no list of protocols has been set. */
    void (*before_connecting)(void *connection, void *user);
    void *user;
    struct text peer; /* the numeric address of the last TCP connection */
};

/* Each of the module's entry points brackets its work with these, so that an object may change
 * threads between calls, and a thread may serve several objects. */
void log_capture_begin(struct log_capture *capture);
void log_capture_end(void);

/* The capture that this thread is in, or NULL. */
const struct log_capture *log_current(void);

/* Whether an event was logged since this was last asked. */
bool log_take_event(struct log_capture *capture, enum log_event event);

/* The text of an error code, with the last error logged, which is then forgotten. */
struct text log_explain(struct log_capture *capture, int code);

#endif
