/* A set may find any number of rings, and must leave its program some descriptors. */
#ifndef GR_DESCRIPTOR_ROOM_H
#define GR_DESCRIPTOR_ROOM_H

/* Put a join between these two. The first raises the soft limit if it must. At the hard limit it
 * waits while other joins may need what is free, and gives -EMFILE if there is no room even without
 * them. Only after 0 does the second follow. */
int gr_descriptor_room_begin(const int *interrupt);
void gr_descriptor_room_end(void);

#endif
