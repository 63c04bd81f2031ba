#include "media/ffmpeg/tile_grid.h"

#if LIBAVFORMAT_VERSION_MAJOR < 61

/* These releases open no file that has a grid. */
int tile_grid_join(AVFormatContext *container, AVStream **stream, AVPacket **picture)
{
    (void)container, (void)stream, (void)picture;
    return 0;
}

#else

/* Other grids are depth maps, gain maps and the like. */
static const AVStreamGroup *main_grid(const AVFormatContext *container)
{
    const AVStreamGroup *first = NULL;

    for (unsigned i = 0; i < container->nb_stream_groups; i++) {
        const AVStreamGroup *group = container->stream_groups[i];

        if (group->type != AV_STREAM_GROUP_PARAMS_TILE_GRID)
            continue;
        if (group->disposition & AV_DISPOSITION_DEFAULT)
            return group;
        first = first ? first : group;
    }
    for (unsigned i = 0; i < container->nb_streams; i++) {
        if (container->streams[i]->disposition & AV_DISPOSITION_DEFAULT)
            return NULL;
    }
    return first;
}

static int decode_tile(const AVStream *stream, const AVPacket *packet, AVFrame *tile)
{
    const AVCodec *codec = avcodec_find_decoder(stream->codecpar->codec_id);
    AVCodecContext *context = codec ? avcodec_alloc_context3(codec) : NULL;

    if (!context)
        return codec ? AVERROR(ENOMEM) : AVERROR_DECODER_NOT_FOUND;
    context->err_recognition |= AV_EF_EXPLODE;

    int result = avcodec_parameters_to_context(context, stream->codecpar);
    if (result >= 0)
        result = avcodec_open2(context, codec, NULL);
    if (result >= 0)
        result = avcodec_send_packet(context, packet);
    if (result >= 0)
        result = avcodec_send_packet(context, NULL);
    if (result >= 0)
        result = avcodec_receive_frame(context, tile);
    avcodec_free_context(&context);
    if (result == AVERROR_EOF || tile->decode_error_flags || packet->flags & AV_PKT_FLAG_CORRUPT)
        return AVERROR_INVALIDDATA;
    return result;
}

static int make_canvas(AVFrame *canvas, const AVStreamGroupTileGrid *grid, const AVFrame *tile)
{
    canvas->format = tile->format;
    canvas->width = grid->coded_width;
    canvas->height = grid->coded_height;

    int result = av_frame_get_buffer(canvas, 0);
    return result < 0 ? result : av_frame_copy_props(canvas, tile);
}

/* Narrows a frame to a rectangle that lies within it. */
static int narrow(AVFrame *frame, int left, int top, int width, int height)
{
    if (left < 0 || top < 0 || width > frame->width - left || height > frame->height - top)
        return AVERROR_INVALIDDATA;
    frame->crop_left = (size_t)left;
    frame->crop_top = (size_t)top;
    frame->crop_right = (size_t)(frame->width - left - width);
    frame->crop_bottom = (size_t)(frame->height - top - height);
    return av_frame_apply_cropping(frame, AV_FRAME_CROP_UNALIGNED);
}

/* Tiles that do not fill the canvas in rows are layers, which would have to be blended. */
static int paste(AVFrame *canvas, const AVStreamGroupTileGrid *grid, unsigned index,
                 const AVFrame *tile)
{
    int64_t columns = canvas->width / tile->width, rows = canvas->height / tile->height;
    int left = grid->offsets[index].horizontal, top = grid->offsets[index].vertical;

    if (canvas->width % tile->width || canvas->height % tile->height ||
        columns * rows != grid->nb_tiles || left != index % columns * tile->width ||
        top != index / columns * tile->height)
        return AVERROR_PATCHWELCOME;

    AVFrame *place = av_frame_clone(canvas);
    int result = place ? narrow(place, left, top, tile->width, tile->height) : AVERROR(ENOMEM);
    if (result >= 0)
        result = av_frame_copy(place, tile);
    av_frame_free(&place);
    return result;
}

/* One tile may stand in several places. Gives their number. */
static int place_tile(AVFrame *canvas, const AVStreamGroup *group, const AVStream *stream,
                      const AVPacket *packet)
{
    const AVStreamGroupTileGrid *grid = group->params.tile_grid;
    AVFrame *tile = av_frame_alloc();
    int result = tile ? 0 : AVERROR(ENOMEM), places = 0;

    for (unsigned i = 0; result >= 0 && i < grid->nb_tiles; i++) {
        if (grid->offsets[i].idx >= group->nb_streams ||
            group->streams[grid->offsets[i].idx] != stream)
            continue;
        if (!places++)
            result = decode_tile(stream, packet, tile);
        if (result >= 0 && !canvas->buf[0])
            result = make_canvas(canvas, grid, tile);
        if (result >= 0)
            result = paste(canvas, grid, i, tile);
    }
    av_frame_free(&tile);
    return result < 0 ? result : places;
}

static int fill_canvas(AVFrame *canvas, AVFormatContext *container, const AVStreamGroup *group,
                       AVPacket *packet)
{
    const AVStreamGroupTileGrid *grid = group->params.tile_grid;

    for (unsigned placed = 0; placed < grid->nb_tiles;) {
        int result = av_read_frame(container, packet);

        if (result >= 0)
            result = place_tile(canvas, group, container->streams[packet->stream_index], packet);
        av_packet_unref(packet);
        if (result < 0)
            return result;
        placed += (unsigned)result;
    }
    return narrow(canvas, grid->horizontal_offset, grid->vertical_offset, grid->width,
                  grid->height);
}

static int describe_as_raw(AVStream *stream, const AVFrame *canvas)
{
    AVCodecParameters *raw = avcodec_parameters_alloc();

    if (!raw)
        return AVERROR(ENOMEM);
    raw->codec_type = AVMEDIA_TYPE_VIDEO;
    raw->codec_id = AV_CODEC_ID_RAWVIDEO;
    raw->format = canvas->format;
    raw->width = canvas->width;
    raw->height = canvas->height;
    raw->color_range = canvas->color_range;
    raw->color_space = canvas->colorspace;
    raw->color_primaries = canvas->color_primaries;
    raw->color_trc = canvas->color_trc;
    raw->chroma_location = canvas->chroma_location;

    int result = avcodec_parameters_copy(stream->codecpar, raw);
    avcodec_parameters_free(&raw);
    return result;
}

static int pack(const AVFrame *canvas, AVPacket *packet)
{
    int result = av_image_get_buffer_size(canvas->format, canvas->width, canvas->height, 1);

    if (result >= 0)
        result = av_new_packet(packet, result);
    if (result < 0)
        return result;
    packet->pts = packet->dts = 0;
    return av_image_copy_to_buffer(packet->data, packet->size, (const uint8_t *const *)canvas->data,
                                   canvas->linesize, canvas->format, canvas->width, canvas->height,
                                   1);
}

int tile_grid_join(AVFormatContext *container, AVStream **stream, AVPacket **picture)
{
    const AVStreamGroup *group = main_grid(container);

    if (!group || !group->nb_streams)
        return 0;
    *stream = group->streams[0];
    *picture = av_packet_alloc();

    AVFrame *canvas = av_frame_alloc();
    int result =
        canvas && *picture ? fill_canvas(canvas, container, group, *picture) : AVERROR(ENOMEM);
    if (result >= 0)
        result = pack(canvas, *picture);
    if (result >= 0)
        result = describe_as_raw(*stream, canvas);
    av_frame_free(&canvas);
    return result;
}

#endif
