#include "media/ffmpeg.h"

#include "common/console.h"

#include <dlfcn.h>
#include <libavdevice/version.h>
#include <string.h>

#define SONAME(name, major) name ".so." AV_STRINGIFY(major)

struct ffmpeg ffmpeg;

static _Thread_local struct text last_complaint;
static _Thread_local const void *watched;
static _Thread_local struct text *watched_complaint;

__attribute__((format(printf, 3, 0))) static void
remember_complaint(void *context, int level, const char *format, va_list arguments)
{
    if (level > AV_LOG_ERROR)
        return;
    vsnprintf(last_complaint.chars, sizeof last_complaint.chars, format, arguments);
    last_complaint.chars[strcspn(last_complaint.chars, "\n")] = '\0';
    if (watched && context == watched && !*watched_complaint->chars)
        *watched_complaint = last_complaint;
}

void ffmpeg_watch(const AVFormatContext *container, struct text *complaint)
{
    watched = container;
    watched_complaint = complaint;
}

struct text ffmpeg_error(int code)
{
    struct text text;

    ffmpeg.av_strerror(code, text.chars, sizeof text.chars);
    /* A complaint that quotes a URL may hold a password. */
    if (*last_complaint.chars && !strchr(last_complaint.chars, '@'))
        text = text_format("%s (%s)", text.chars, last_complaint.chars);
    *last_complaint.chars = '\0';
    return text;
}

static bool load(void)
{
    /* libavformat brings libavcodec and libavutil with it. */
    enum { AVFORMAT, SWSCALE, LIBRARIES };
    static const char *const sonames[LIBRARIES] = {
        SONAME("libavformat", LIBAVFORMAT_VERSION_MAJOR),
        SONAME("libswscale", LIBSWSCALE_VERSION_MAJOR),
    };
    static const struct {
        int library;
        const char *name;
        void *target;
    } functions[] = {
#define LIST(library, name) {library, #name, &ffmpeg.name},
        FFMPEG_FUNCTIONS(LIST)
#undef LIST
    };
    void *handles[LIBRARIES];

    for (int i = 0; i < LIBRARIES; i++) {
        handles[i] = dlopen(sonames[i], RTLD_LAZY);
        if (!handles[i])
            return false;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = dlsym(handles[functions[i].library], functions[i].name);

        if (!address)
            return false;
        memcpy(functions[i].target, &address, sizeof address);
    }
    ffmpeg.av_log_set_callback(remember_complaint);
    return true;
}

const char *codec_problem(void)
{
    static char problem[512];
    static bool tried;

    if (!tried && !load())
        snprintf(problem, sizeof problem, "FFmpeg's libraries do not load (%s)", dlerror());
    tried = true;
    return *problem ? problem : NULL;
}

enum status ffmpeg_load_devices(void)
{
    void *handle = dlopen(SONAME("libavdevice", LIBAVDEVICE_VERSION_MAJOR), RTLD_LAZY);
    void (*register_all)(void) = NULL;

    if (handle)
        *(void **)&register_all = dlsym(handle, "avdevice_register_all");
    if (!register_all)
        return fail("cameras need FFmpeg's libavdevice: %s", dlerror());
    register_all();
    return STATUS_OK;
}
