#include "commands/commands.h"
#include "media/decode_gpu.h"
#include "media/ffmpeg_module.h"
#include "stream/self_test.h"
#include "toolkit/console.h"
#include "toolkit/ring_query.h"
#include "toolkit/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SELF_TEST_FRAMES 30
#define CONTROL_BLOCK_ROOM (1 << 20)
/* A member keeps a socket and a pidfd for each other one, and a ring takes about 64. */
#define DESCRIPTORS_WANTED 256

enum outcome { PASS, NOTE, FAIL, SKIP, REMEDY };

struct probe {
    struct gpuring_gpu_info gpu;
    int result;
    char error[GPURING_ERROR_SIZE];
};

static const char *gpu_choice;
static unsigned failures;

static const struct flag flags[] = {
    {"gpu", "GPU", "the GPU to check: a number or GPU-<uuid>", parse_string, .target = &gpu_choice},
    {0},
};

__attribute__((format(printf, 3, 4))) static void report(enum outcome outcome, const char *topic,
                                                         const char *format, ...)
{
    static const char *const words[] = {"ok", "note", "FAIL", "skip", ""};
    char line[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    printf("%-5s %-13s ", words[outcome], topic);
    print_escaped(stdout, line);
    putchar('\n');
    fflush(stdout);
    failures += outcome == FAIL;
}

static void remedy(const char *text)
{
    report(REMEDY, "", "remedy: %s", text);
}

static enum status probe_gpu(void *bytes)
{
    struct probe *probe = bytes;

    probe->result = gpuring_probe(gpu_choice, &probe->gpu);
    snprintf(probe->error, sizeof probe->error, "%s", gpuring_error());
    return STATUS_OK;
}

/* The library's message belongs to the first thing that is wrong, and the rest is unknown. */
static bool gpu_step(const struct probe *probe, const char *topic, bool good, struct text finding,
                     const char *advice)
{
    if (failures) {
        report(SKIP, topic, "not checked");
        return false;
    }
    report(good ? PASS : FAIL, topic, "%s", good ? finding.chars : probe->error);
    if (!good)
        remedy(advice);
    return good;
}

static void check_gpu(const struct probe *probe)
{
    const struct gpuring_gpu_info *gpu = &probe->gpu;

    gpu_step(probe, "driver", gpu->driver_version > 0,
             text_format("CUDA %d.%d", gpu->driver_version / 1000, gpu->driver_version % 1000 / 10),
             "install NVIDIA's driver, or start the container with --gpus all. Without a GPU, "
             "rings in host memory still work");
    gpu_step(probe, "gpu", gpu->ordinal >= 0 && (gpu->memory_total || !gpu->can_export),
             text_format("%d, %s, %s free of %s", gpu->ordinal, gpu->name,
                         text_bytes(gpu->memory_free).chars, text_bytes(gpu->memory_total).chars),
             "see that nvidia-smi lists the GPU in compute mode Default, and that "
             "CUDA_VISIBLE_DEVICES does not hide it");
    gpu_step(probe, "export", gpu->can_export, text_format("memory is shared as POSIX descriptors"),
             "update the driver, choose another GPU with --gpu, or use --memory host");
    if (!gpu_step(probe, "stream ops", probe->result == 0,
                  text_format("publish and release need not wait for the GPU"),
                  "update the driver, or use --sync-streams (GPURING_SYNC_STREAMS in a program)"))
        report(SKIP, "mps", "not checked");
    else if (!gpu->mps_known)
        report(NOTE, "mps", "unknown, since this driver cannot tell");
    else if (gpu->mps)
        report(PASS, "mps", "on, so processes share the GPU without context switches");
    else
        report(NOTE, "mps", "off, so handing a frame from kernel to kernel costs a context switch");
}

static bool check_directory(void)
{
    const char *path = ring_directory();
    struct stat info;

    errno = ENOTDIR;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode) &&
        faccessat(AT_FDCWD, path, R_OK | W_OK | X_OK, AT_EACCESS) == 0) {
        report(PASS, "directory", "%s", path);
        return true;
    }
    report(FAIL, "directory", "%s: %s", path, strerror(errno));
    remedy("set GPURING_DIR to a directory that every member of a ring can write to");
    return false;
}

static void check_shared_memory(void)
{
    struct statvfs space;

    if (statvfs("/dev/shm", &space) < 0) {
        report(FAIL, "shared memory", "/dev/shm: %s", strerror(errno));
        remedy("mount a tmpfs there");
        return;
    }
    uint64_t free_bytes = (uint64_t)space.f_bavail * space.f_frsize;
    bool enough = free_bytes >= CONTROL_BLOCK_ROOM || space.f_blocks == 0;
    report(enough ? PASS : FAIL, "shared memory", "%s free in /dev/shm; a ring takes under 1 MiB",
           text_bytes(free_bytes).chars);
    if (!enough)
        remedy("delete files there, or give the container more with --shm-size");
}

static void check_descriptors(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    bool enough = limit.rlim_cur >= DESCRIPTORS_WANTED;
    report(enough ? PASS : FAIL, "descriptors", "a process may open %llu",
           (unsigned long long)limit.rlim_cur);
    if (!enough)
        remedy("raise the limit to 256 or more, with ulimit -n or systemd's LimitNOFILE");
}

static void check_pidfd(void)
{
    int fd = (int)syscall(SYS_pidfd_open, getpid(), 0);

    if (fd >= 0) {
        close(fd);
        report(PASS, "pidfd", "a dead member's slots are reused once its GPU work has stopped");
        return;
    }
    report(NOTE, "pidfd", "%s, so a dead member's slots are reused after a fixed delay",
           strerror(errno));
    remedy("use Linux 5.3 or later, and let seccomp allow pidfd_open");
}

static enum status check_sharing(const struct probe *probe)
{
    static struct self_test_member members[2];
    bool device = probe->gpu.can_export && probe->gpu.memory_total;
    const char *memory = device ? "device" : "host";
    struct feed_options options = {
        .source.size = {1280, 720},
        .writer = {.name = "doctor",
                   .ring = {.memory = device ? MEMORY_DEVICE : MEMORY_HOST,
                            .gpu = device ? gpu_choice : NULL,
                            .sync_streams = !probe->gpu.stream_ops},
                   .consumers = 1,
                   .timeout_ns = 30 * SECOND},
        .rate = {240, 1},
        .count = SELF_TEST_FRAMES,
    };
    enum status status = self_test_run(options, members);

    if (status == STATUS_OK) {
        report(PASS, "sharing", "%d frames went between two processes through %s memory, exact",
               SELF_TEST_FRAMES, memory);
    } else if (status != STATUS_END) {
        report(FAIL, "sharing", "frames did not get between two processes through %s memory",
               memory);
        remedy("the message above, on standard error, names the step that failed");
    }
    return status;
}

struct vulkan_probe {
    struct text codecs;
    char error[GPURING_ERROR_SIZE];
};

static enum status probe_vulkan(void *bytes)
{
    struct vulkan_probe *probe = bytes;
    struct media_context context;
    struct gpu *gpu;

    if (media_context_init(&context, NULL, NULL) ||
        decode_gpu_open_vulkan(&context, gpu_choice, &gpu, &probe->codecs))
        snprintf(probe->error, sizeof probe->error, "%.*s", (int)sizeof probe->error - 1,
                 context.message);
    return STATUS_OK;
}

static enum status check_decoding(void)
{
    struct vulkan_probe probe = {.error = "the driver crashed"};
    enum status status = run_in_children(probe_vulkan, &probe, sizeof probe, 1);

    if (*probe.codecs.chars)
        report(PASS, "decoding", "%s through Vulkan, which takes no GPU time from other processes",
               probe.codecs.chars);
    else if (status != STATUS_END)
        report(NOTE, "decoding", "through CUDA, which takes GPU time from other processes: %s",
               probe.error);
    return status;
}

/* FFmpeg has a line of its own. The end of configure has the same list. */
static void check_parts(void)
{
    const struct {
        bool is_there;
        const char *use, *packages;
    } parts[] = {
        {has_external("serve"), "serve", "libmicrohttpd-dev and libturbojpeg0-dev"},
        {has_external("bridge"), "export and import", "libssl-dev"},
        {HAVE_UCX, "--ucx of export and import", "libucx-dev"},
        {HAVE_ISAL, "record and replay", "libisal-dev"},
        {HAVE_ZSTD, "recordings with zstd", "libzstd-dev"},
        {HAVE_LZ4, "recordings with LZ4", "liblz4-dev"},
        {HAVE_SQLITE, "ROS 2 bags in SQLite", "libsqlite3-dev"},
        {HAVE_YAML, "checking a bag's metadata.yaml", "libyaml-dev"},
    };

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (!parts[i].is_there)
            report(NOTE, "left out", "%s: install %s, and build gpuring from source", parts[i].use,
                   parts[i].packages);
    }
    if (!HAVE_GSTREAMER)
        report(NOTE, "left out",
               "the GStreamer plugin: install libgstreamer-plugins-base1.0-dev, and build gpuring "
               "with ./configure and make");
}

/* An exit status of 0 would say that every check had passed. */
static enum status interrupted(void)
{
    printf("\nInterrupted before the checks were done.\n");
    return STATUS_ERROR;
}

static enum status run(char **operands)
{
    struct probe probe = {
        .gpu = {.struct_size = sizeof probe.gpu, .ordinal = -1},
        .result = -EIO,
        .error = "the driver crashed",
    };

    (void)operands;
    console_quiet();
    if (run_in_children(probe_gpu, &probe, sizeof probe, 1) == STATUS_END)
        return interrupted();
    check_gpu(&probe);
    bool has_directory = check_directory();
    check_shared_memory();
    check_descriptors();
    check_pidfd();
    if (!has_directory)
        report(SKIP, "sharing", "not checked");
    else if (check_sharing(&probe) == STATUS_END)
        return interrupted();

    struct ffmpeg_problem problem;
    bool has_ffmpeg = ffmpeg_module_load(&problem);
    if (!has_ffmpeg)
        report(NOTE, "ffmpeg", "%s, so only Y4M and raw frames can be read", problem.text);
    else
        report(PASS, "ffmpeg",
               "send reads video, images and cameras; snapshot writes PNG and JPEG");
    if (!HAVE_FFMPEG)
        remedy("install libavformat-dev, libavdevice-dev and libswscale-dev, and build gpuring "
               "again");
    if (has_ffmpeg && !probe.gpu.can_export)
        report(NOTE, "decoding", "on the CPU, since Vulkan and CUDA need the GPU");
    else if (has_ffmpeg && check_decoding() == STATUS_END)
        return interrupted();
    check_parts();

    if (failures)
        printf("\n%s failed.\n", text_count(failures, "check").chars);
    else
        printf("\nThis machine can share GPU frames between processes.\n");
    return failures ? STATUS_ERROR : STATUS_OK;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "check that this machine can share GPU frames",
    .details = "Checks the driver, the GPU, the ring directory and limits, then shares a pattern\n"
               "between two processes. Each failure comes with its remedy, and makes the exit\n"
               "status 1.\n",
    .examples = "  gpuring doctor\n"
                "  gpuring doctor --gpu 1\n",
    .flags = {flags},
    .run = run,
};
