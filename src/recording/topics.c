#include "recording/topics.h"

#include "carry/ring_names.h"
#include "media/text.h"
#include "media/utf8.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Of a topic, in bytes. One this long is cut here, and gets no ring. */
#define LONGEST_NAME 1024

/* /camera/image_raw becomes camera.image_raw, since a ring's name has no slash. */
static void name_ring(const char *topic, char name[RING_NAME_ROOM])
{
    topic += strspn(topic, "/");
    snprintf(name, RING_NAME_ROOM, "%s", *topic ? topic : "image");
    while ((name = strchr(name, '/')))
        *name = '.';
}

static struct topic *add_topic(struct topics *topics, const char *name)
{
    struct topic *topic = name_map_add(&topics->by_name, name, sizeof *topic + strlen(name) + 1);

    if (!topic)
        return NULL;
    memcpy(topic->name, name, strlen(name) + 1);
    name_ring(name, topic->ring);
    topic->is_wanted = !topics->only || ring_name_matches(topics->only, topic->ring);
    topic->next = topics->first;
    topics->first = topic;
    return topic;
}

struct topic *topics_find(struct topics *topics, struct slice name)
{
    char text[LONGEST_NAME + 1];
    size_t length = MIN(name.size, LONGEST_NAME);

    /* A zero byte becomes another that no ring's name may have, rather than end the name. */
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(name.data[i] ? name.data[i] : 0x7f);
    text[length] = '\0';

    struct topic *topic = name_map_find(&topics->by_name, text);
    return topic ? topic : add_topic(topics, text);
}

void topics_free(struct topics *topics)
{
    name_map_free(&topics->by_name);
    name_map_free(&topics->by_ring);
    topics->first = NULL;
}

void topic_say_why(const struct topics *topics, struct topic *topic, const char *reason)
{
    if (topic->is_wanted && !topic->has_said_why)
        media_say(topics->context, MEDIA_EVENT, "%s topic %s, since %s",
                  topic->has_frames ? "dropping an image of" : "leaving out", topic->name, reason);
    topic->has_said_why = true;
}

static bool is_printable(const char *text)
{
    while (*text) {
        uint32_t code;
        int length = utf8_decode(text, &code);

        if (!length || is_control(code))
            return false;
        text += length;
    }
    return true;
}

static enum media_result refuse_ring(struct topics *topics, struct topic *topic, const char *reason,
                                     const char *other_topic)
{
    media_say(topics->context, MEDIA_EVENT, "leaving out topic %s, since its ring's name %s%s",
              topic->name, reason, other_topic);
    topic->lacks_ring = topic->has_said_why = true;
    return MEDIA_OK;
}

enum media_result topic_take_ring(struct topics *topics, struct topic *topic)
{
    if (topic->has_frames || topic->lacks_ring)
        return MEDIA_OK;

    size_t length = MAX(strlen(topic->name + strspn(topic->name, "/")), strlen(topic->ring));
    if (strlen(topic->name) == LONGEST_NAME ||
        length + (topics->prefix ? strlen(topics->prefix) : 0) > GPURING_MAX_NAME)
        return refuse_ring(topics, topic,
                           text_format("would be longer than %d bytes", GPURING_MAX_NAME).chars,
                           "");
    if (!is_printable(topic->ring))
        return refuse_ring(topics, topic, "would have a control character, or not be UTF-8", "");

    struct topic **owner = name_map_find(&topics->by_ring, topic->ring);
    if (owner)
        return refuse_ring(topics, topic, "is taken by topic ", (*owner)->name);
    owner = name_map_add(&topics->by_ring, topic->ring, sizeof(struct topic *));
    if (!owner)
        return media_fail(topics->context, "out of memory");
    *owner = topic;
    return MEDIA_OK;
}
