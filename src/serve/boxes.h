/* A frame's parts named "boxes", "scores" and "labels", for the page to draw. */
#ifndef SERVE_BOXES_H
#define SERVE_BOXES_H

#include "serve/scaler.h"
#include "toolkit/json.h"

#define BOXES_PART "boxes"
#define MAX_BOXES 300

struct boxes {
    bool present;
    const char *problem; /* why some or all are left out, or NULL */
    uint32_t count;
    struct box {
        double edges[4]; /* left, top, right, bottom */
        double score;    /* or NAN */
        char label[32];
    } boxes[MAX_BOXES];
};

bool frame_has_boxes(const struct gpuring_frame *frame);

/* Copies them from a held frame, whose ring may be on a GPU. */
void boxes_read(struct boxes *boxes, struct gpuring *ring, const struct gpuring_frame *frame);

/* Turns pixels of the stored image into shares of a converted row's width and height. */
void boxes_to_picture(struct boxes *boxes, const struct gpuring_batch_row *row, struct extent size);

/* Adds fields to the open object. */
void json_boxes(struct json *json, const struct boxes *boxes);

#endif
