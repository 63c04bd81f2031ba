/* A phone stores a HEIC or AVIF photo as a grid of tiles, each of which is a stream to FFmpeg. */
#ifndef MEDIA_FFMPEG_TILE_GRID_H
#define MEDIA_FFMPEG_TILE_GRID_H

#include "media/ffmpeg/compat.h"

/* If the container's main picture is a grid, this decodes and joins its tiles. It gives the picture
 * as one packet of raw video, with a stream that now describes that. Otherwise it leaves both NULL.
 * Gives FFmpeg's result. The caller frees the packet in any case. */
int tile_grid_join(AVFormatContext *container, AVStream **stream, AVPacket **picture);

#endif
