#include "stream/camera_table.h"

#include "toolkit/console.h"
#include "toolkit/ring_state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define WIDEST_NAME 24 /* that the other columns make room for */

struct row {
    const char *name, *state;
    struct feed_status status;
    bool healthy;
};

static struct row row_of(struct camera *camera)
{
    struct row row = {.name = camera->name, .status = feed_get_status(&camera->feed)};

    row.healthy = !camera->ending && row.status.source.state == GPURING_SOURCE_RUNNING;
    row.state = source_state_name(row.status.source.state);
    if (camera->ending)
        row.state = camera->ending == CAMERA_FAILED ? "failed" : "ended";
    return row;
}

static void print_row(FILE *out, const struct row *row, int name_width)
{
    const struct gpuring_source_info *source = &row->status.source;
    struct text size = text_format("%ux%u", source->width, source->height);

    print_padded(out, row->name, name_width);
    fprintf(out, "  %-10s  %-7s  %-9s  %6.1f  %7" PRIu64 "  %6u\n", row->state,
            source->decoder_api ? decoder_api_name(source->decoder_api)
            : source->decoder   ? decoder_name(source->decoder)
                                : "-",
            source->width ? size.chars : "-", source->rate, row->status.dropped,
            source->reconnections);
}

/* Where there is no room for all, cameras in trouble come first. */
static void print_table(FILE *out, const struct row *rows, size_t count, size_t room)
{
    size_t healthy = 0, shown = 0;
    int name_width = 6;

    for (size_t i = 0; i < count; i++) {
        int width = print_escaped(NULL, rows[i].name);

        healthy += rows[i].healthy;
        if (width > name_width)
            name_width = width < WIDEST_NAME ? width : WIDEST_NAME;
    }
    fprintf(out, "%-*s  STATE       DECODER  SIZE          FPS  DROPPED  RECONN\n", name_width,
            "CAMERA");

    size_t room_for_healthy = room > count - healthy ? room - (count - healthy) : 0;
    for (size_t i = 0; i < count && shown < room; i++) {
        if (rows[i].healthy && !room_for_healthy)
            continue;
        room_for_healthy -= rows[i].healthy;
        print_row(out, &rows[i], name_width);
        shown++;
    }
    fprintf(out, "%zu of %s running", healthy, text_count(count, "camera").chars);
    if (shown < count)
        fprintf(out, "; the window has room for %zu", shown);
}

void camera_table_show(struct camera_threads *threads)
{
    static struct row rows[CAMERA_LIST_MAX_CAMERAS];
    int lines = terminal_size(STDERR_FILENO).rows - 1;
    size_t count = 0, size;
    char *text = NULL;

    for (struct camera *camera = threads->first; camera; camera = camera->next) {
        if (!camera->removed_ns)
            rows[count++] = row_of(camera);
    }

    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    print_table(out, rows, count, lines > 2 ? (size_t)lines - 2 : 0);
    if (fclose(out) == 0)
        progress("%s", text);
    free(text);
}
