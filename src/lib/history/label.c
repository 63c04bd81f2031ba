#include "history/label.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/name.h"
#include "base/utf8.h"

/* A join that races with a change may get a mix of the two, which is made printable like any. */
static _Atomic char process_label[GPURING_MAX_LABEL + 1];

int gr_label_check(const char *label)
{
    return label ? gr_name_check("label", label, GPURING_MAX_LABEL) : 0;
}

/* Cuts between characters. */
static void fit(char label[GPURING_MAX_LABEL + 1], const char *text)
{
    size_t used = 0;

    memset(label, 0, GPURING_MAX_LABEL + 1);
    while (text[used]) {
        size_t length = gr_utf8_printable_length(text + used);
        if (used + (length ? length : 1) > GPURING_MAX_LABEL)
            break;
        memcpy(label + used, length ? text + used : "?", length ? length : 1);
        used += length ? length : 1;
    }
}

void gpuring_label_process(const char *label)
{
    char fitted[GPURING_MAX_LABEL + 1];

    fit(fitted, label ? label : "");
    for (size_t i = 0; i < sizeof fitted; i++)
        atomic_store(&process_label[i], fitted[i]); /* partner: gr_label_choose() */
}

void gr_label_choose(char label[GPURING_MAX_LABEL + 1], const char *own)
{
    char given[GPURING_MAX_LABEL + 1];
    const char *text = own ? own : secure_getenv("GPURING_LABEL");

    for (size_t i = 0; i < sizeof given; i++)
        given[i] = atomic_load(&process_label[i]); /* partner: gpuring_label_process() */
    if (!text || !*text)
        text = *given ? given : program_invocation_short_name;
    fit(label, text);
}
