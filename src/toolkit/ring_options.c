#include "toolkit/ring_options.h"

#include "toolkit/media_io.h"
#include "toolkit/signals.h"

struct ring_options given_ring_options;

const struct flag ring_option_flags[] = {
    {"memory", "KIND", "auto (the default), device or host", parse_memory,
     .target = &given_ring_options.memory},
    {"gpu", "GPU", "the GPU to use: a number or GPU-<uuid>", parse_string,
     .target = &given_ring_options.gpu},
    {"slots", "N", "frames that the ring holds (default " TEXT_OF(GPURING_DEFAULT_SLOTS) ")",
     parse_number, .target = &given_ring_options.slots, .min = 1, .max = GPURING_MAX_SLOTS},
    {"slot-size", "BYTES", "start with room for frames of this size, such as 32M", parse_bytes,
     .target = &given_ring_options.slot_size},
    {"max-slot-size", "BYTES", "never grow for frames larger than this", parse_bytes,
     .target = &given_ring_options.max_slot_size},
    {"stages", "N", "writable stages that each frame passes before readers", parse_number,
     .target = &given_ring_options.stages, .min = 0, .max = GPURING_MAX_STAGES},
    {"unix-group", "GROUP", "let this Unix group use the ring", parse_string,
     .target = &given_ring_options.unix_group},
    {"replace", NULL, "supersede a ring of this name that does not fit", parse_switch,
     .target = &given_ring_options.replace},
    {"sync-streams", NULL, "for drivers without stream memory operations", parse_switch,
     .target = &given_ring_options.sync_streams},
    {0},
};

enum status ring_options_attach(const struct ring_options *given, const char *name,
                                uint64_t frame_size, struct gpuring **ring)
{
    struct ring_request request = {
        .name = name, .given = *given, .frame_size = frame_size, .interrupt = STOP_FLAG};
    struct media_context context;
    enum status status = media_io_begin(&context);

    if (status)
        return status;
    status = check_media(&context, ring_attach(&context, &request, ring));
    media_io_end(&context);
    return status;
}
