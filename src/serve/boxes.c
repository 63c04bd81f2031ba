#include "serve/boxes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PART_BYTES (4 << 20)

/* A part's first rows, in host memory. One with a single axis has a single column. */
struct table {
    struct gpuring_tensor tensor;
    int64_t rows, columns, row_step, column_step;
    uint8_t *bytes;
};

static double from_half(uint16_t half)
{
    int exponent = half >> 10 & 31, fraction = half & 1023;
    double size = exponent == 31 ? NAN
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);

    return half >> 15 ? -size : size;
}

static bool is_number(const struct gpuring_tensor *tensor)
{
    if (tensor->dtype == GPURING_INT || tensor->dtype == GPURING_UINT)
        return tensor->bits <= 64;
    return tensor->dtype == GPURING_BFLOAT
               ? tensor->bits == 16
               : tensor->dtype == GPURING_FLOAT && tensor->bits >= 16 && tensor->bits <= 64;
}

static double cell(const struct table *table, int64_t row, int64_t column)
{
    unsigned bits = table->tensor.bits;
    union {
        uint64_t whole;
        double wide;
        float single;
    } value = {0};

    memcpy(&value, table->bytes + (row * table->row_step + column * table->column_step) * bits / 8,
           bits / 8);
    switch (table->tensor.dtype) {
    case GPURING_UINT:
        return (double)value.whole;
    case GPURING_INT:
        return (double)((int64_t)(value.whole << (64 - bits)) >> (64 - bits));
    case GPURING_BFLOAT:
        value.whole <<= 16;
        return value.single;
    default:
        return bits == 16   ? from_half((uint16_t)value.whole)
               : bits == 32 ? value.single
                            : value.wide;
    }
}

static bool find(const struct gpuring_frame *frame, const char *name, struct gpuring_part *part)
{
    *part = (struct gpuring_part){.struct_size = sizeof *part};
    return gpuring_find_part(frame, name, part) >= 0;
}

/* Free the table's bytes, even after a failure. The library has checked the part's description. */
static bool download(struct table *table, struct gpuring *ring, const struct gpuring_part *part)
{
    struct gpuring_desc first = part->desc;
    const struct gpuring_tensor *tensor = &part->desc.tensor;

    if (first.content != GPURING_TENSOR || !is_number(tensor) || tensor->ndim < 1 ||
        tensor->ndim > 2)
        return false;
    *table = (struct table){*tensor, .rows = tensor->shape[0], .row_step = tensor->strides[0],
                            .columns = tensor->ndim == 2 ? tensor->shape[1] : 1,
                            .column_step = tensor->ndim == 2 ? tensor->strides[1] : 0};
    if (table->rows > MAX_BOXES)
        first.tensor.shape[0] = MAX_BOXES;
    int64_t size = gpuring_desc_size(&first);
    if (size < 0 || size > MAX_PART_BYTES || !(table->bytes = malloc((size_t)size + 1)))
        return false;
    return gpuring_buffer_copy(ring, table->bytes, part->data, (size_t)size, GPURING_NO_STREAM) ==
           0;
}

static bool is_text(const struct table *table)
{
    return table->tensor.ndim == 2 && table->tensor.dtype == GPURING_UINT &&
           table->tensor.bits == 8;
}

/* The label is all zeros so far. */
static void read_label(struct box *box, const struct table *labels, int64_t row)
{
    if (!is_text(labels))
        snprintf(box->label, sizeof box->label, "%.15g", cell(labels, row, 0));
    for (int64_t i = 0; is_text(labels) && i < labels->columns && i < (int)sizeof box->label - 1;
         i++)
        box->label[i] = (char)(uint8_t)cell(labels, row, i);
}

static void read_rows(struct boxes *boxes, const struct table *edges, const struct table *scores,
                      const struct table *labels)
{
    for (int64_t row = 0; row < edges->rows && row < MAX_BOXES; row++) {
        struct box *box = &boxes->boxes[boxes->count++];

        *box = (struct box){.score = scores ? cell(scores, row, 0) : NAN};
        for (int edge = 0; edge < 4; edge++)
            box->edges[edge] = cell(edges, row, edge);
        if (labels)
            read_label(box, labels, row);
    }
    if (edges->rows > MAX_BOXES)
        boxes->problem = "only the first 300 boxes are drawn";
}

bool frame_has_boxes(const struct gpuring_frame *frame)
{
    struct gpuring_part part;

    return find(frame, BOXES_PART, &part);
}

void boxes_read(struct boxes *boxes, struct gpuring *ring, const struct gpuring_frame *frame)
{
    struct table edges = {0}, scores = {0}, labels = {0};
    bool has_scores = false, has_labels = false;
    struct gpuring_part part;

    boxes->count = 0;
    boxes->problem = NULL;
    boxes->present = find(frame, BOXES_PART, &part);
    if (!boxes->present)
        return;
    if (!download(&edges, ring, &part) || (edges.rows && edges.columns < 4)) {
        boxes->problem = "\"boxes\" needs a row for each box: left, top, right, bottom";
        free(edges.bytes);
        return;
    }
    if (find(frame, "scores", &part)) {
        has_scores =
            download(&scores, ring, &part) && scores.rows == edges.rows && scores.columns == 1;
        if (!has_scores)
            boxes->problem = "\"scores\" needs one number for each box";
    }
    if (find(frame, "labels", &part)) {
        has_labels = download(&labels, ring, &part) && labels.rows == edges.rows &&
                     (labels.columns == 1 || is_text(&labels));
        if (!has_labels)
            boxes->problem = "\"labels\" needs one number, or one row of bytes, for each box";
    }
    read_rows(boxes, &edges, has_scores ? &scores : NULL, has_labels ? &labels : NULL);
    free(edges.bytes);
    free(scores.bytes);
    free(labels.bytes);
}

void boxes_to_picture(struct boxes *boxes, const struct gpuring_batch_row *row, struct extent size)
{
    const double *m = row->to_source;
    double determinant = m[0] * m[4] - m[1] * m[3];

    for (uint32_t i = 0; i < boxes->count; i++) {
        double *edges = boxes->boxes[i].edges;

        for (int corner = 0; corner < 4; corner += 2) {
            double x = edges[corner] - m[2], y = edges[corner + 1] - m[5];

            edges[corner] = (m[4] * x - m[1] * y) / determinant / size.width;
            edges[corner + 1] = (m[0] * y - m[3] * x) / determinant / size.height;
        }
    }
}

static void put_box(struct json *json, const struct box *box)
{
    const double *edges = box->edges;
    double left = fmax(fmin(edges[0], edges[2]), 0), right = fmin(fmax(edges[0], edges[2]), 1);
    double top = fmax(fmin(edges[1], edges[3]), 0), bottom = fmin(fmax(edges[1], edges[3]), 1);

    /* Which also leaves out the zeros that pad a tensor of a fixed size. */
    if (!isfinite(edges[0] + edges[1] + edges[2] + edges[3]) || left >= right || top >= bottom)
        return;
    json_begin_array(json, NULL);
    json_double(json, NULL, left, 4);
    json_double(json, NULL, top, 4);
    json_double(json, NULL, right, 4);
    json_double(json, NULL, bottom, 4);
    json_double(json, NULL, box->score, 2);
    json_string(json, NULL, box->label);
    json_end_array(json);
}

void json_boxes(struct json *json, const struct boxes *boxes)
{
    if (!boxes->present)
        return;
    json_string(json, "boxes_problem", boxes->problem);
    json_begin_array(json, "boxes");
    for (uint32_t i = 0; i < boxes->count; i++)
        put_box(json, &boxes->boxes[i]);
    json_end_array(json);
}
