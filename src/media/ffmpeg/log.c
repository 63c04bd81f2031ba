#include "media/ffmpeg/log.h"

#include "media/url.h"

#include <libavutil/avstring.h>
#include <libavutil/error.h>
#include <libavutil/log.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct log_capture *current;

static const struct {
    const char *start;
    enum log_event event;
} signs[] = {
    {"RTP: missed", LOG_DATA_LOST},
    {"skipping %", LOG_DATA_LOST}, /* HLS segments that have expired */
    {"Failed to open segment", LOG_DATA_LOST},
    {"Received BYE", LOG_GOODBYE},
    {"Last chunk received", LOG_GOODBYE},
    {"Failed to reload playlist", LOG_PLAYLIST_LOST},
    {"Protocol '%s' on blacklist", LOG_BARRED_PROTOCOL},
    {"Frame num gap", LOG_REFERENCE_LOST},
    {"Could not find ref with POC", LOG_REFERENCE_LOST},
};

static void note_events(const char *format)
{
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        if (*format == *signs[i].start &&
            strncmp(format, signs[i].start, strlen(signs[i].start)) == 0)
            current->events |= signs[i].event;
    }
}

__attribute__((format(printf, 3, 0))) static void on_log(void *object, int level,
                                                         const char *format, va_list arguments)
{
    struct text line;

    if (!current)
        return;
    note_events(format);
    current->late_packets += av_strstart(format, "RTP: dropping old packet", NULL) != 0;
    if (current->before_connecting && av_strstart(format, "No default whitelist set", NULL))
        current->before_connecting(object, current->user);
    if (av_strstart(format, "Successfully connected to %s", NULL)) {
        current->peer = text_format("%s", va_arg(arguments, const char *));
        return;
    }
    if (level > AV_LOG_ERROR)
        return;

    vsnprintf(line.chars, sizeof line.chars, format, arguments);
    line.chars[strcspn(line.chars, "\n")] = '\0';
    if (strstr(line.chars, "certificate"))
        current->events |= LOG_BAD_CERTIFICATE;
    if (current->discreet && strstr(format, "Failed to resolve"))
        line = text_format("the host's name is not known");
    else if (current->discreet && (strstr(format, "%s") || strstr(format, "*s")))
        return;

    current->last_error = line;
    if (object && object == current->container && !*current->first_container_error.chars)
        current->first_container_error = line;
}

__attribute__((constructor)) static void take_over_log(void)
{
    av_log_set_callback(on_log);
}

void log_capture_begin(struct log_capture *capture)
{
    current = capture;
}

void log_capture_end(void)
{
    current = NULL;
}

const struct log_capture *log_current(void)
{
    return current;
}

bool log_take_event(struct log_capture *capture, enum log_event event)
{
    bool logged = capture->events & event;

    capture->events &= ~(unsigned)event;
    return logged;
}

struct text log_explain(struct log_capture *capture, int code)
{
    char *line = capture->last_error.chars;
    struct text text;

    av_strerror(code, text.chars, sizeof text.chars);
    /* A file may quote an address, and its password. */
    if (*line && !may_hold_password(line))
        text = text_format("%s (%s)", text.chars, line);
    *line = '\0';
    return text;
}
