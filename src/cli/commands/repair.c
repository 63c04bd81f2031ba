#include "recording/repair.h"
#include "commands/commands.h"
#include "toolkit/console.h"
#include "toolkit/media_io.h"

#include <limits.h>

static enum status run(char **operands)
{
    struct media_context context;
    enum status status = media_io_begin(&context);

    if (status)
        return status;
    for (; *operands; operands++) {
        enum status outcome = check_media(&context, recording_repair(&context, *operands));

        if (outcome == STATUS_END) {
            status = fail("interrupted, so %s is as it was", *operands);
            break;
        }
        status = status ? status : outcome;
    }
    media_io_end(&context);
    return status;
}

const struct command repair_command = {
    .name = "repair",
    .operands = "FILE...",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .summary = "finish the file of a recorder that was killed",
    .details = "Gives a recording that was cut off by a kill or a power cut its index and its\n"
               "end, in place, so that other MCAP tools open it. Every whole frame stays.\n",
    .examples = "  gpuring repair run.mcap\n",
    .run = run,
};
