/* The way up of a HEIC or AVIF photo, which FFmpeg gives only from release 8 on. */
#ifndef MEDIA_FFMPEG_HEIF_H
#define MEDIA_FFMPEG_HEIF_H

#include "media/ffmpeg/compat.h"

/* The brands of such a photo, as a list for av_match_name(). */
#define HEIF_BRANDS "heic,heix,mif1,avif"

/* That of the main picture, or GPURING_ORIENTATION_UNKNOWN for any other kind of container. */
uint8_t heif_orientation(AVFormatContext *container);

#endif
