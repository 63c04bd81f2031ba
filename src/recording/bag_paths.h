/* The files that a user means by some paths, each of which may be a bag's folder. */
#ifndef RECORDING_BAG_PATHS_H
#define RECORDING_BAG_PATHS_H

#include "carry/bytes.h"
#include "media/context.h"

/* The paths end at NULL. Adds strings to found, as an array, which the caller frees even after a
 * failure. A folder's files come in the order of the numbers in their names. After them come
 * those that its description names and it lacks. */
enum media_result bag_paths_find(struct media_context *context, char *const *paths,
                                 struct buffer *found);

/* Whether two files are pieces of one bag, as bag_9.mcap and bag_10.mcap are. */
bool bag_paths_are_siblings(const char *a, const char *b);

/* Whether they are, and a number lies between theirs. */
bool bag_paths_skip_a_piece(const char *a, const char *b);

#endif
