#include "media/ffmpeg/log.h"

#include <libavutil/error.h>
#include <libavutil/log.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct log_capture *current;

__attribute__((format(printf, 3, 0))) static void on_log(void *object, int level,
                                                         const char *format, va_list arguments)
{
    if (level > AV_LOG_ERROR || !current)
        return;

    char *line = current->last_error.chars;
    vsnprintf(line, sizeof current->last_error.chars, format, arguments);
    line[strcspn(line, "\n")] = '\0';
    if (object && object == current->container && !*current->first_container_error.chars)
        current->first_container_error = current->last_error;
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

struct text log_explain(struct log_capture *capture, int code)
{
    char *line = capture->last_error.chars;
    struct text text;

    av_strerror(code, text.chars, sizeof text.chars);
    /* A line that quotes a URL may hold a password. */
    if (*line && !strchr(line, '@'))
        text = text_format("%s (%s)", text.chars, line);
    *line = '\0';
    return text;
}
