#include "timing/arrows.h"

static size_t hash(const struct arrow_end *end)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);

    return (((end->frame.ring + end->step) * golden + end->frame.sequence) * golden >> 32) %
           ARROW_ENDS;
}

static bool belong_together(const struct arrow_end *a, const struct arrow_end *b)
{
    return a->frame.ring == b->frame.ring && a->frame.sequence == b->frame.sequence &&
           a->step == b->step;
}

void arrows_add(struct arrows *arrows, const struct arrow_end *end)
{
    uint64_t *newest = &arrows->newest[hash(end)];

    for (uint64_t number = *newest; number && arrows->count - number < ARROW_ENDS;
         number = arrows->kept[number % ARROW_ENDS].previous) {
        const struct arrow_end *other = &arrows->kept[number % ARROW_ENDS].end;

        if (!belong_together(end, other))
            continue;
        if (end->is_head && !other->is_head) {
            arrows->draw(other, end, arrows->context);
            return;
        }
        if (!other->is_head) /* the heads before it have their arrows */
            break;
        if (!end->is_head)
            arrows->draw(end, other, arrows->context);
    }
    uint64_t number = ++arrows->count;
    arrows->kept[number % ARROW_ENDS].end = *end;
    arrows->kept[number % ARROW_ENDS].previous = *newest;
    *newest = number;
}
