/* What the tool does through FFmpeg. Without it, each call explains what is missing. */
#ifndef CLI_CODEC_H
#define CLI_CODEC_H

#include "media/source.h"

struct decoder;

/* Call decoder_close() whatever the result. The input must outlive the decoder. The rate,
 * unless zero, is for an input that has none. */
enum status decoder_open_input(struct input *input, struct ratio rate, struct decoder **result);
enum status decoder_open_live(const struct source_spec *spec, bool camera, struct decoder **result);
void decoder_close(struct decoder *decoder);

/* As source_next() and source_read(). time_ns is left alone when the frame has no time. */
enum status decoder_next(struct decoder *decoder, struct picture *picture, int64_t *time_ns);
enum status decoder_read(struct decoder *decoder, const struct picture *picture);

enum image_type { IMAGE_PNG, IMAGE_JPEG };

/* Gives the bytes of an image file, for the caller to free. */
enum status encode_image(const struct picture *picture, enum image_type type, uint8_t **bytes,
                         size_t *size);

/* Gives NULL if FFmpeg can be used, or else why not. */
const char *codec_problem(void);

/* Both give STATUS_OK, or report what cannot be done and the way around. */
enum status decoder_require(const char *name);
enum status encoder_require(void);

#endif
