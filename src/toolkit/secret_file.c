#include "toolkit/secret_file.h"

#include "toolkit/console.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define RANDOM_BYTES 32
#define MAX_FILE_BYTES 4096
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool secret_make(struct secret *secret)
{
    uint8_t bytes[RANDOM_BYTES];

    *secret = (struct secret){0};
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(secret->text + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

bool secret_matches(const struct secret *secret, const char *guess)
{
    char padded[sizeof secret->text] = "";
    volatile char difference = 0;

    memcpy(padded, guess, strnlen(guess, sizeof padded));
    for (size_t i = 0; i < sizeof padded; i++)
        difference = (char)(difference | (padded[i] ^ secret->text[i]));
    return difference == 0 && secret->text[0];
}

static bool starts_with(const char *bytes, size_t size, const char *start)
{
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static enum status take(const char *name, const char *bytes, size_t size, struct secret *secret)
{
    const char *in = secret->path[0] ? " in " : "", *end = bytes + size;

    if (starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff"))
        return fail_usage("the %s%s%s is in UTF-16; save it as UTF-8", name, in, secret->path);
    if (starts_with(bytes, size, BYTE_ORDER_MARK))
        bytes += strlen(BYTE_ORDER_MARK);
    while (bytes < end && isspace((unsigned char)*bytes))
        bytes++;
    while (bytes < end && isspace((unsigned char)end[-1]))
        end--;

    size_t length = (size_t)(end - bytes);
    bool usable = length >= MIN_SECRET && length <= MAX_SECRET;
    for (size_t i = 0; i < length; i++)
        usable &= bytes[i] > ' ' && bytes[i] <= '~';
    if (!usable)
        return fail_usage("the %s%s%s is %s: a %s is %d to %d characters of printable ASCII, with "
                          "no spaces",
                          name, in, secret->path, length ? "not valid" : "empty", name, MIN_SECRET,
                          MAX_SECRET);
    memcpy(secret->text, bytes, length);
    return STATUS_OK;
}

enum status secret_parse(const char *name, const char *text, struct secret *secret)
{
    *secret = (struct secret){0};
    return take(name, text, strlen(text), secret);
}

static enum status read_secret(const char *name, int fd, struct secret *secret)
{
    char bytes[MAX_FILE_BYTES];
    size_t size = 0;
    ssize_t got;

    while ((got = read(fd, bytes + size, sizeof bytes - size)) > 0)
        size += (size_t)got;
    if (got < 0)
        return fail("cannot read the %s's file, %s: %s", name, secret->path, strerror(errno));
    return take(name, bytes, size, secret);
}

/* A container's secrets are readable by all of its few users, on a read-only mount where nobody
 * could change that. */
static bool everyone_can_read(int fd, const char *path)
{
    char real[PATH_MAX];
    struct statvfs mount;
    struct stat info;

    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || !(info.st_mode & S_IROTH) ||
        (fstatvfs(fd, &mount) == 0 && mount.f_flag & ST_RDONLY) || !realpath(path, real))
        return false;
    for (char *slash; (slash = strrchr(real, '/')) != real;) {
        *slash = '\0';
        if (stat(real, &info) == 0 && !(info.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

/* This file may be shared with a group. A path that does not open is not shown, since it may be the
 * secret itself, given by mistake. */
static enum status load_named(const char *name, const char *path, struct secret *secret)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail("cannot read the %s's file: %s", name, strerror(errno));
    snprintf(secret->path, sizeof secret->path, "%s", path);
    enum status status = read_secret(name, fd, secret);
    if (!status && everyone_can_read(fd, path))
        status = fail("every user can read the %s in %s; run 'chmod o-rw' on it", name, path);
    close(fd);
    return status;
}

static bool find_own(const char *name, char path[PATH_MAX])
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");

    if (config && *config == '/')
        return snprintf(path, PATH_MAX, "%s/gpuring/%s", config, name) < PATH_MAX;
    if (!home || !*home) { /* as in a system service */
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : "";
    }
    return *home && snprintf(path, PATH_MAX, "%s/.config/gpuring/%s", home, name) < PATH_MAX;
}

static bool make_folders(char *path)
{
    bool made = true;

    for (char *slash = path; made && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        made = access(path, F_OK) == 0 || mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
        *slash = '/';
    }
    return made;
}

static bool write_random(int fd)
{
    struct secret secret;

    return secret_make(&secret) && dprintf(fd, "%s\n", secret.text) > 0 && fsync(fd) == 0;
}

/* The file gets its name only once it is whole, and link() replaces nothing. So of several
 * processes that race, all read the first one's secret. Gives 0 or an errno. */
static int make_own(struct secret *secret)
{
    char draft[sizeof secret->path + sizeof ".XXXXXX"];

    snprintf(draft, sizeof draft, "%s.XXXXXX", secret->path);
    int fd = make_folders(draft) ? mkostemp(draft, O_CLOEXEC) : -1;
    if (fd < 0)
        return errno;
    secret->is_new = write_random(fd) && link(draft, secret->path) == 0;
    int error = secret->is_new || errno == EEXIST ? 0 : errno;
    unlink(draft);
    close(fd);
    return error;
}

static enum status check_own(const char *name, int fd, const char *path)
{
    struct stat info;

    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return fail("%s is empty, or not a plain file; delete it to get a new %s", path, name);
    if (info.st_uid != geteuid())
        return fail("the %s in %s belongs to another user; delete it to get a new one, or give "
                    "--%s-file",
                    name, path, name);
    if (info.st_mode & (S_IRWXG | S_IRWXO))
        return fail("other users have access to the %s in %s; delete it to get a new one, or run "
                    "'chmod 600' on it",
                    name, path);
    return STATUS_OK;
}

static enum status load_own(const char *name, struct secret *secret)
{
    const char *path = secret->path;

    if (!find_own(name, secret->path))
        return fail("there is no home folder to keep a %s in; give --%s-file, or set "
                    "XDG_CONFIG_HOME",
                    name, name);
    int error = access(path, F_OK) < 0 ? make_own(secret) : 0;
    int fd = error ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail("cannot keep a %s in %s: %s; give --%s-file, or set XDG_CONFIG_HOME", name,
                    path, strerror(error ? error : errno), name);
    enum status status = check_own(name, fd, path);
    if (!status)
        status = read_secret(name, fd, secret);
    close(fd);
    return status;
}

enum status secret_load(const char *name, const char *path, struct secret *secret)
{
    *secret = (struct secret){0};
    return path ? load_named(name, path, secret) : load_own(name, secret);
}
