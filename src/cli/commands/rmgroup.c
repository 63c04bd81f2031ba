#include "commands/commands.h"
#include "toolkit/console.h"
#include "toolkit/ring_query.h"

static enum status run(char **operands)
{
    struct gpuring *ring;
    int result = open_now(operands[0], GPURING_NO_CUDA, &ring);

    if (result == 0)
        result = gpuring_remove_group(ring, operands[1]);
    enum status status = check(result);
    gpuring_close(ring);
    return status == STATUS_END ? fail("interrupted, so the group stays") : status;
}

const struct command rmgroup_command = {
    .name = "rmgroup",
    .operands = "NAME GROUP",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "stop keeping frames for a durable group",
    .details = "Makes the durable group GROUP of the ring NAME a plain one, so that the producer\n"
               "no longer waits for it while it has no member. Its members read on.\n",
    .examples = "  gpuring rmgroup cam0 detect\n",
    .run = run,
};
