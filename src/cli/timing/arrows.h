/* Pairs the two ends of a trace's arrows, which come in either order, in memory of a fixed size. */
#ifndef CLI_ARROWS_H
#define CLI_ARROWS_H

#include <gpuring.h>
#include <stdbool.h>

/* An end is forgotten after this many others. */
#define ARROW_ENDS 65536

struct arrow_end {
    /* Ends that agree on these belong together. One tail may have many heads. */
    struct gpuring_frame_id frame;
    uint64_t step;

    bool is_head;
    const char *name; /* a head's */
    int32_t pid;
    uint32_t track;
    int64_t time_ns;
};

/* Zero it, and set the first two. */
struct arrows {
    void (*draw)(const struct arrow_end *tail, const struct arrow_end *head, void *context);
    void *context;

    /* Ends are numbered from 1, and each is chained to the one before it with the same hash. */
    uint64_t count, newest[ARROW_ENDS];
    struct {
        struct arrow_end end;
        uint64_t previous;
    } kept[ARROW_ENDS];
};

/* Draws the arrows that an end completes. */
void arrows_add(struct arrows *arrows, const struct arrow_end *end);

#endif
