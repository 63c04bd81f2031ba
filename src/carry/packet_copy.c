#include "carry/packet_copy.h"

#include <stdlib.h>
#include <string.h>

static uint8_t *append(uint8_t *end, const uint8_t *data, uint64_t size)
{
    return size ? mempcpy(end, data, size) : end;
}

static struct packet_copy *copy_of(struct packet *packet, struct buffer *head)
{
    struct slice pieces[PACKET_MAX_PIECES];
    const struct packet_part *part, *parts_end = packet->part + packet_part_count(packet);
    uint64_t content = 0, omitted = 0;

    packet_encode(packet, head, pieces);
    for (part = packet->part; part < parts_end; part++) {
        content += part->used;
        omitted += packet_omitted_size(part);
    }

    struct packet_copy *copy = head->failed ? NULL : malloc(sizeof *copy + head->size + content);
    if (!copy)
        return NULL;
    *copy = (struct packet_copy){.video = packet->video,
                                 .source_time_ns = packet->facts.source_time_ns,
                                 .size = head->size + content - omitted,
                                 .omitted_size = omitted};

    uint8_t *end = append(copy->bytes, head->data, head->size);
    for (part = packet->part; part < parts_end; part++)
        end = append(end, part->data, part->used - packet_omitted_size(part));
    for (part = packet->part; part < parts_end; part++)
        end = append(end, part->omitted_data, packet_omitted_size(part));
    return copy;
}

static uint64_t memory_of(const struct packet_copy *copy)
{
    return sizeof *copy + copy->size + copy->omitted_size;
}

struct packet_copy *packet_list_insert(struct packet_list *list, struct packet_copy *after,
                                       struct packet *packet)
{
    struct packet_copy *copy = copy_of(packet, &list->head);

    if (!copy)
        return NULL;
    copy->previous = after;
    copy->next = after ? after->next : list->first;
    *(after ? &after->next : &list->first) = copy;
    *(copy->next ? &copy->next->previous : &list->last) = copy;
    list->size += memory_of(copy);
    return copy;
}

void packet_list_drop_before(struct packet_list *list, const struct packet_copy *kept)
{
    while (list->first != kept) {
        struct packet_copy *dropped = list->first;

        list->first = dropped->next;
        list->size -= memory_of(dropped);
        free(dropped);
    }
    *(list->first ? &list->first->previous : &list->last) = NULL;
}

void packet_list_free(struct packet_list *list)
{
    packet_list_drop_before(list, NULL);
    buffer_free(&list->head);
}

void packet_of_copy(const struct packet_copy *copy, struct packet *packet)
{
    const uint8_t *omitted = copy->bytes + copy->size;

    packet_decode((struct slice){copy->bytes, copy->size}, packet);
    for (uint32_t i = 0; i < packet_part_count(packet); i++) {
        packet->part[i].omitted_data = omitted;
        omitted += packet_omitted_size(&packet->part[i]);
    }
}
