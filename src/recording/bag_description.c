#include "recording/bag_description.h"

#include "media/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE (16 << 20)
#define DEEPEST 32
#define LIST_KEY "relative_file_paths"

#if HAVE_YAML
#include <yaml.h>

struct walk {
    int depth;
    enum { SEEKING, AT_KEY, IN_LIST, DONE } place;
};

/* Early releases of rosbag2 put the bag's folder before each name. */
static void take_event(struct walk *walk, const yaml_event_t *event, struct buffer *names)
{
    yaml_event_type_t type = event->type;
    const char *text = type == YAML_SCALAR_EVENT ? (const char *)event->data.scalar.value : NULL;

    walk->depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
    walk->depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
    if (walk->place == IN_LIST && text)
        put_bytes(names,
                  (struct slice){(const uint8_t *)basename(text), strlen(basename(text)) + 1});
    else if (walk->place == IN_LIST || type == YAML_STREAM_END_EVENT)
        walk->place = DONE;
    else if (walk->place == AT_KEY && type == YAML_SEQUENCE_START_EVENT)
        walk->place = IN_LIST;
    else
        walk->place = text && walk->depth == 2 && !strcmp(text, LIST_KEY) ? AT_KEY : SEEKING;
}

/* Gives the problem, if there is one. */
static struct text parse(FILE *file, struct buffer *names)
{
    struct text problem = {""};
    struct walk walk = {0};
    yaml_parser_t parser;
    yaml_event_t event;

    if (!yaml_parser_initialize(&parser))
        return text_format("out of memory");
    yaml_parser_set_input_file(&parser, file);
    while (walk.place != DONE && walk.depth < DEEPEST && yaml_parser_parse(&parser, &event)) {
        take_event(&walk, &event, names);
        yaml_event_delete(&event);
    }
    if (names->failed || parser.error == YAML_MEMORY_ERROR)
        problem = text_format("out of memory");
    else if (parser.error == YAML_READER_ERROR)
        problem = text_format("byte %zu: %s", parser.problem_offset, parser.problem);
    else if (parser.error)
        problem = text_format("line %zu: %s", parser.problem_mark.line + 1, parser.problem);
    else if (!names->size)
        problem = text_format("it has no " LIST_KEY);
    yaml_parser_delete(&parser);
    return problem;
}
#else
static struct text parse(FILE *file, struct buffer *names)
{
    (void)file, (void)names;
    return text_format("this gpuring was built without libyaml");
}
#endif

void bag_description_read(struct media_context *context, const char *path, struct buffer *names)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    struct text problem;
    struct stat info;

    if (fd < 0 && errno == ENOENT)
        return;
    if (!file || fstat(fd, &info) < 0)
        problem = text_format("%s", strerror(errno));
    else if (!S_ISREG(info.st_mode) || info.st_size > LARGEST_FILE)
        problem = text_format("it is not a regular file of up to %d MiB", LARGEST_FILE >> 20);
    else
        problem = parse(file, names);
    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    if (!*problem.chars)
        return;
    buffer_free(names);
    media_say(context, MEDIA_EVENT, "cannot tell from %s whether the bag is whole: %s", path,
              problem.chars);
}
