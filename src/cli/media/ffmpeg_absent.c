/* Stands in for the other ffmpeg*.c files in a build without FFmpeg. */
#include "media/codec.h"

const char *codec_problem(void)
{
    return "this gpuring was built without FFmpeg";
}

enum status decoder_open_input(struct input *input, struct ratio rate, struct decoder **result)
{
    (void)rate;
    *result = NULL;
    return decoder_require(input->name);
}

enum status decoder_open_live(const struct source_spec *spec, bool camera, struct decoder **result)
{
    *result = NULL;
    return decoder_require(camera ? spec->path : "a URL");
}

void decoder_close(struct decoder *decoder)
{
    (void)decoder;
}

enum status decoder_next(struct decoder *decoder, struct picture *picture, int64_t *time_ns)
{
    (void)time_ns;
    return decoder_read(decoder, picture);
}

enum status decoder_read(struct decoder *decoder, const struct picture *picture)
{
    (void)decoder;
    (void)picture;
    return decoder_require("the input");
}

enum status encode_image(const struct picture *picture, enum image_type type, uint8_t **bytes,
                         size_t *size)
{
    (void)picture;
    (void)type;
    *bytes = NULL;
    *size = 0;
    return encoder_require();
}
