/* The messages of several files, as one stream. Recordings play one after another, as they are
 * given. The files of bags go by their first times, and those that overlap are merged, unless they
 * are different bags with a topic in common. */
#ifndef RECORDING_PLAYLIST_H
#define RECORDING_PLAYLIST_H

#include "media/clock.h"
#include "recording/log_file.h"

#define PLAYLIST_MOST_OPEN 64

struct playing {
    struct listed_file *listed;
    struct log_file file;
    struct message next; /* of no channel once it is given */
    bool is_past_span;   /* so that a cut does not matter */
};

/* Set the first six fields, and zero the rest. */
struct playlist {
    struct media_context *context;
    struct topics *topics;
    uint64_t limit;           /* as in struct log_file */
    struct moment start, end; /* of what is wanted */
    bool by_time;             /* with a start or an end, recordings too go by their first times */

    struct time_span span;   /* those as log times, once it is open */
    struct time_span extent; /* of all the files, as far as is known without reading them */
    bool has_span;
    struct listed_file *files;
    size_t count, started;
    bool has_several; /* as they were given */
    bool has_recording;
    bool keeps_unpacked; /* the first packed file, so as not to unpack it again */
    uint64_t total_size, played_size;
    struct playing *open[PLAYLIST_MOST_OPEN];
    size_t open_count;
};

/* It may read as many of the file's messages as it likes. */
typedef enum media_result file_visitor(void *user, struct log_file *file);

/* Looks at each file, and leaves damage within one for playlist_next() to meet. The paths end at
 * NULL. Close it whatever the result. */
enum media_result playlist_open(struct playlist *playlist, char *const *paths, file_visitor *visit,
                                void *user);
void playlist_close(struct playlist *playlist);
void playlist_rewind(struct playlist *playlist);

struct playlist_item {
    struct message message; /* of no channel after a file that is cut or missing */
    struct log_file *file;  /* which has any messages that belong with this one; or NULL there */
    const char *path;
    bool follows_seam; /* every earlier file is over, and this is the first message since */
    double fraction;   /* of the files' bytes */
};

/* The item lasts until the next call. Gives MEDIA_END after the last. */
enum media_result playlist_next(struct playlist *playlist, struct playlist_item *item);

#endif
