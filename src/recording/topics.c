#include "recording/topics.h"

#include "carry/ring_names.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* /camera/image_raw becomes camera.image_raw, since a ring's name has no slash. */
static void name_ring(const char *topic, char name[RING_NAME_ROOM])
{
    topic += strspn(topic, "/");
    snprintf(name, RING_NAME_ROOM, "%s", *topic ? topic : "image");
    while ((name = strchr(name, '/')))
        *name = '.';
}

struct topic *topics_find(struct topics *topics, struct slice name)
{
    char text[RING_NAME_ROOM];

    slice_to_text((struct slice){name.data, MIN(name.size, sizeof text - 1)}, text, sizeof text);

    struct topic *topic = name_map_find(&topics->by_name, text);
    if (topic)
        return topic;
    topic = name_map_add(&topics->by_name, text, sizeof *topic);
    if (!topic)
        return NULL;
    memcpy(topic->name, text, strlen(text) + 1);
    name_ring(text, topic->ring);
    topic->is_wanted = !topics->only || ring_name_matches(topics->only, topic->ring);
    topic->next = topics->first;
    topics->first = topic;
    return topic;
}

void topics_free(struct topics *topics)
{
    name_map_free(&topics->by_name);
    topics->first = NULL;
}

void topic_say_why(const struct topics *topics, struct topic *topic, const char *reason)
{
    if (topic->is_wanted && !topic->has_said_why)
        media_say(topics->context, MEDIA_EVENT, "%s topic %s, since %s",
                  topic->has_frames ? "dropping an image of" : "leaving out", topic->name, reason);
    topic->has_said_why = true;
}
