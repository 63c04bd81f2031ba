/* The frames of a Y4M stream. */
#include "media/source.h"
#include "media/y4m.h"

static size_t read_input(void *input, void *bytes, size_t size)
{
    return input_read(input, bytes, size);
}

static enum media_result open_y4m(struct source *source)
{
    struct y4m_reader *reader = source->state;

    *reader = (struct y4m_reader){.read = read_input, .context = &source->input};
    return MEDIA_OK;
}

/* To the reader, an input that fails looks like one that ends. */
static enum media_result check(struct source *source, int result)
{
    const struct y4m_reader *reader = source->state;

    if (source->input.status || result >= 0)
        return source->input.status;
    return media_fail(source->context, "%s: %s", source->name, reader->error);
}

static enum media_result next_y4m(struct source *source)
{
    struct y4m_reader *reader = source->state;
    int more = y4m_next_frame(reader);

    source->picture = (struct picture){.desc = reader->desc, .size = reader->frame_size};
    return more || source->input.status ? check(source, more) : MEDIA_END;
}

static enum media_result read_y4m(struct source *source)
{
    return check(source, y4m_read_pixels(source->state, source->picture.bytes));
}

const struct source_kind y4m_source = {
    .state_size = sizeof(struct y4m_reader),
    .pixels_follow = true,
    .open = open_y4m,
    .next = next_y4m,
    .read = read_y4m,
};
