#include "sets.h"

struct gpuring_set *set;
struct batch batch;

int new_set(const char *names, struct gpuring_set_options options)
{
    char copy[256], *rest = copy;
    const char *list[16];
    uint32_t count = 0;

    kit(); /* whose context the set's rings must share */
    snprintf(copy, sizeof copy, "%s", names);
    while (rest)
        list[count++] = strsep(&rest, " ");
    return gpuring_set_new(list, count, &options, &set);
}

void unwatch(void)
{
    gpuring_set_free(set);
    set = NULL;
}

int take_batch(int64_t timeout_ns, uint32_t room, struct gpuring_set_request request)
{
    return batch.count =
               gpuring_set_acquire(set, &request, timeout_ns, batch.frames, batch.indexes, room);
}

const char *give_back(void)
{
    static char words[4096];
    size_t used = 0;

    for (int i = 0; i < batch.count; i++) {
        used += snprintf(words + used, sizeof words - used, " %s:%d",
                         ring_info(batch.indexes[i]).name, (int)batch.frames[i]->source_number);
        release(batch.frames[i]);
    }
    ck_assert_uint_eq(wrong_bytes(), 0);
    return words + 1;
}

struct gpuring_set_info ring_info(uint32_t index)
{
    struct gpuring_set_info info = SIZED(gpuring_set_info);

    OK(gpuring_set_describe(set, index, &info));
    return info;
}

void await_state(uint32_t index, uint32_t state)
{
    struct gpuring_set_info info = SIZED(gpuring_set_info);

    EVENTUALLY(gpuring_set_describe(set, index, &info) == 0 && info.state == state);
}

struct camera plug_in(const char *name)
{
    kit();
    OK(create_ring(name, SIZED(gpuring_options)));
    OK(try_producer());
    return (struct camera){me.ring, me.producer, 0};
}

void unplug(struct camera *camera)
{
    leave(camera->producer);
    leave(camera->ring);
}

void shoot(struct camera *camera, int frames)
{
    me.sent = camera->sent;
    send_frames(camera->producer, frames);
    camera->sent = me.sent;
    KIT(kit_stream_sync(kit(), stream(WRITING)));
}
