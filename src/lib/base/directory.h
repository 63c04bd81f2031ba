/* Reading a directory without readdir(), which allocates and opens a descriptor of its own. */
#ifndef GR_DIRECTORY_H
#define GR_DIRECTORY_H

/* Calls visit with each name in an open directory. Gives 0, or -1 with errno set. */
int gr_directory_walk(int fd, void (*visit)(const char *name, void *context), void *context);

#endif
