/* What differs between operating systems, confinement aside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* An executable, found while its path can still be walked. */
struct os_program {
	char *path;
	int fd;
};

/* The absolute path of this program, or NULL. The caller frees it. */
char *os_own_path(const char *argv0);

/* Returns -1 and sets errno if `path` cannot be executed. */
int os_program_open(struct os_program *, const char *path);
void os_program_exec(const struct os_program *, char *const argv[], char *const envp[]);

/*
 * Bytes that have no name and never reach a disk. They are written to ends[1], which is then
 * closed, and any holder of ends[0] can read them any number of times. Both are close-on-exec.
 * Returns -1 on failure.
 */
int os_memory_file(int ends[2]);
/* Writes the whole contents. Plain writes do for a few kilobytes, and any process may make them. */
bool os_memory_write(int fd, const void *data, size_t size);
/* The contents and a NUL, or NULL. The caller frees them. */
char *os_memory_read(int fd, size_t *size);

/* Names this process, and stops other processes of the same user from reading its memory. */
void os_seclude(const char *name);

/*
 * Makes the allocator keep freed memory, so that each batch or large event does not fault it in
 * again.
 */
void os_keep_heap(void);
/* Returns freed memory to the system. */
void os_trim_heap(void);

/*
 * Makes a connection to `listener` wake only the first idle process that watches it. The caller
 * goes to the end of that queue, and stays in it until the listener's event is deleted.
 */
void os_wake_one(int listener);

/* A connection waits in the kernel until its first byte, or for a second, and wakes nobody. */
void os_defer_accept(int listener);

/* Closes every descriptor from `first` up. */
void os_close_from(int first);
