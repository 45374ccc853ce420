#include "daemon/store/readonly.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base.h"
#include "daemon/store/attempts_of.h"

#define VFS_NAME "readonly"
#define BUSY_MS 2000

struct file {
	sqlite3_file base;
	int fd;
	struct mapping {
		char *start;
		size_t size;
	} * regions; /* of the log's index */
	int n_regions;
};

static const int *descriptors;

static int
set_lock(int fd, short type, off_t start, off_t length)
{
	struct flock range = {
	    .l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};

	if (fcntl(fd, F_SETLK, &range) == 0)
		return SQLITE_OK;
	return errno == EAGAIN || errno == EACCES ? SQLITE_BUSY : SQLITE_IOERR_LOCK;
}

static int
file_read(sqlite3_file *file, void *out, int size, sqlite3_int64 offset)
{
	ssize_t got = pread(((struct file *)file)->fd, out, (size_t)size, offset);

	if (got < 0)
		return SQLITE_IOERR_READ;
	memset((char *)out + got, 0, (size_t)(size - got));
	return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int
file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
	return SQLITE_READONLY;
}

static int
file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
	return SQLITE_READONLY;
}

static int
file_sync(sqlite3_file *file, int flags)
{
	return SQLITE_READONLY;
}

/* libc's fstat is a call that also takes paths, which the sandbox refuses. */
static int
file_size(sqlite3_file *file, sqlite3_int64 *size)
{
	*size = lseek(((struct file *)file)->fd, 0, SEEK_END);
	return *size < 0 ? SQLITE_IOERR_FSTAT : SQLITE_OK;
}

static int
file_lock(sqlite3_file *file, int level)
{
	if (level > SQLITE_LOCK_SHARED)
		return SQLITE_READONLY;
	return set_lock(((struct file *)file)->fd, level == SQLITE_LOCK_NONE ? F_UNLCK : F_RDLCK,
	    WALFILE_SHARED_AT, WALFILE_SHARED_SIZE);
}

static int
file_close(sqlite3_file *file)
{
	return file_lock(file, SQLITE_LOCK_NONE);
}

/* Only a database with a rollback journal has this lock. */
static int
file_is_reserved(sqlite3_file *file, int *reserved)
{
	*reserved = false;
	return SQLITE_OK;
}

static int
file_control(sqlite3_file *file, int operation, void *argument)
{
	return SQLITE_NOTFOUND;
}

/* The size of a sector and the traits of the device matter only to a writer. */
static int
file_trait(sqlite3_file *file)
{
	return 0;
}

/* SQLITE_READONLY is success here: it says that the memory cannot be written. */
static int
index_map(sqlite3_file *base, int number, int size, int extend, void volatile **out)
{
	struct file *file = (struct file *)base;
	int fd = descriptors[WALFILE_INDEX];
	int code = set_lock(fd, F_RDLCK, WALFILE_LOCK_IN_USE, 1);

	*out = NULL;
	if (code != SQLITE_OK)
		return code;
	while (file->n_regions <= number) {
		off_t at = (off_t)file->n_regions * size, before = at % sysconf(_SC_PAGESIZE);
		struct mapping region = {.size = (size_t)(before + size)};

		if (lseek(fd, 0, SEEK_END) < at + size)
			return SQLITE_READONLY;
		region.start = mmap(NULL, region.size, PROT_READ, MAP_SHARED, fd, at - before);
		if (region.start == MAP_FAILED)
			return SQLITE_IOERR_SHMMAP;
		file->regions =
		    base_realloc(file->regions, ((size_t)file->n_regions + 1) * sizeof(region));
		file->regions[file->n_regions++] = region;
	}
	*out = file->regions[number].start + file->regions[number].size - size;
	return SQLITE_READONLY;
}

/*
 * It grants only readers' locks. SQLite asks for the writer's when it meets a half-written index,
 * and a reader that stalled just then would hold the ledger up. When refused, it reads the index
 * again.
 */
static int
index_lock(sqlite3_file *file, int first, int count, int flags)
{
	bool releases = flags & SQLITE_SHM_UNLOCK;

	first += WALFILE_LOCK_WRITE;
	if (!releases && ((flags & SQLITE_SHM_EXCLUSIVE) || first < WALFILE_LOCK_READERS))
		return SQLITE_BUSY;
	return set_lock(descriptors[WALFILE_INDEX], releases ? F_UNLCK : F_RDLCK, first, count);
}

static void
index_barrier(sqlite3_file *file)
{
	__sync_synchronize();
}

static int
index_unmap(sqlite3_file *base, int deletes)
{
	struct file *file = (struct file *)base;

	for (int i = 0; i < file->n_regions; i++)
		munmap(file->regions[i].start, file->regions[i].size);
	free(file->regions);
	file->regions = NULL;
	file->n_regions = 0;
	return set_lock(descriptors[WALFILE_INDEX], F_UNLCK, 0, 0);
}

static int
vfs_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *granted)
{
	static const sqlite3_io_methods methods = {2, file_close, file_read, file_write,
	    file_truncate, file_sync, file_size, file_lock, file_lock, file_is_reserved,
	    file_control, file_trait, file_trait, index_map, index_lock, index_barrier,
	    index_unmap};

	file->pMethods = NULL;
	if (!(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
		return SQLITE_CANTOPEN;
	*(struct file *)file = (struct file){
	    {&methods}, descriptors[flags & SQLITE_OPEN_WAL ? WALFILE_LOG : WALFILE_DATABASE]};
	if (granted != NULL)
		*granted = SQLITE_OPEN_READONLY;
	return SQLITE_OK;
}

static int
vfs_delete(sqlite3_vfs *vfs, const char *name, int syncs)
{
	return SQLITE_READONLY;
}

static int
vfs_access(sqlite3_vfs *vfs, const char *name, int flags, int *result)
{
	*result = flags == SQLITE_ACCESS_EXISTS && strcmp(name, WIRE_DATABASE "-wal") == 0;
	return SQLITE_OK;
}

static int
vfs_full_name(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
	return snprintf(out, (size_t)size, "%s", name) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

void
readonly_setup(void)
{
	static sqlite3_vfs vfs;
	char seed;

	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	sqlite3_randomness(sizeof(seed), &seed); /* opens /dev/urandom, once */
	vfs = *sqlite3_vfs_find(NULL); /* for its clock and its sleep */
	vfs.zName = VFS_NAME;
	vfs.szOsFile = sizeof(struct file);
	vfs.xOpen = vfs_open;
	vfs.xDelete = vfs_delete;
	vfs.xAccess = vfs_access;
	vfs.xFullPathname = vfs_full_name;
	sqlite3_vfs_register(&vfs, 0);
}

int
readonly_open(const int fds[WALFILE_COUNT], sqlite3 **db)
{
	descriptors = fds;

	int code = sqlite3_open_v2(
	    WIRE_DATABASE, db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, VFS_NAME);

	if (code != SQLITE_OK)
		return code;
	sqlite3_busy_timeout(*db, BUSY_MS);
	attempts_of_register(*db);
	return sqlite3_exec(
	    *db, "PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF", NULL, NULL, NULL);
}
