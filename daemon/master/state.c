#include "daemon/master/state.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base.h"
#include "common/log.h"
#include "common/text.h"
#include "common/wire.h"
#include "daemon/master/asset.h"
#include "daemon/store/schema.h"

#define SQLITE_MAGIC "SQLite format 3"

static void
make_directories(const char *path)
{
	char *copy = base_strdup(path);

	/* Only the last failure matters, and open() reports that one. */
	for (char *slash = strchr(copy + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(copy, 0755);
		*slash = '/';
	}
	free(copy);
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		log_fatal("cannot create state_dir %s: %s", path, strerror(errno));
}

/*
 * The ledger could have planted anything here, so root follows no link and changes only the
 * ledger's own kind of file.
 */
static bool
hand_over(int dir_fd, const struct account *owner)
{
	DIR *dir = fdopendir(openat(dir_fd, ".", O_RDONLY | O_DIRECTORY));
	bool done = dir != NULL && fchown(dir_fd, owner->uid, owner->gid) == 0;
	const struct dirent *entry;

	while (done && (entry = readdir(dir)) != NULL) {
		struct stat file;

		if (text_after(entry->d_name, WIRE_DATABASE) == NULL)
			continue;
		int fd = openat(dir_fd, entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
		if (fd < 0)
			continue;
		if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 1)
			done = fchown(fd, owner->uid, owner->gid) == 0;
		close(fd);
	}
	if (dir != NULL)
		closedir(dir);
	return done;
}

static int
open_folder(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat dir;

	if (fd < 0 || fstat(fd, &dir) < 0)
		log_fatal("state_dir %s: %s", path, strerror(errno));
	if (dir.st_mode & S_ISVTX)
		log_fatal("state_dir %s is a shared folder; give pipetrace one of its own", path);
	return fd;
}

/* A daemon's lock is exclusive, and a restore's is shared, which distinguishes them. */
static bool
is_being_restored(int fd)
{
	return flock(fd, LOCK_SH | LOCK_NB) == 0 && flock(fd, LOCK_UN) == 0;
}

int
state_open(const char *path, const struct account *owner)
{
	make_directories(path);

	int fd = open_folder(path);
	bool said = false;

	for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; usleep(ASSET_RELEASE_PAUSE_US)) {
		if (!is_being_restored(fd)) {
			if (tries++ == ASSET_RELEASE_TRIES)
				log_fatal("state_dir %s is in use by another pipetraced", path);
		} else if (!said) {
			log_info("waiting for the restore in %s to end", path);
			said = true;
		}
	}
	if (geteuid() == 0 ? !hand_over(fd, owner) : access(path, W_OK) < 0)
		log_fatal("cannot use state_dir %s: %s", path, strerror(errno));
	return fd;
}

int
state_open_for_restore(const char *path)
{
	make_directories(path);

	int fd = open_folder(path);

	for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) < 0 || flock(fd, LOCK_SH | LOCK_NB) < 0;
	     usleep(ASSET_RELEASE_PAUSE_US)) {
		if (tries++ < ASSET_RELEASE_TRIES)
			continue;
		if (is_being_restored(fd))
			log_fatal("another restore is at work in %s", path);
		log_fatal("pipetraced is running in %s; stop it first, under systemd with "
			  "\"systemctl stop pipetrace.socket pipetrace.service\"",
		    path);
	}
	return fd;
}

static void
check_creatable(const char *path)
{
	char *parent = base_strdup(path), *slash;
	int result;

	do {
		if ((slash = strrchr(parent, '/')) != NULL)
			slash[slash == parent] = '\0';
		result = access(slash != NULL ? parent : ".", W_OK | X_OK);
	} while (result < 0 && errno == ENOENT && slash != NULL);
	if (result < 0)
		log_fatal("cannot create state_dir %s: %s", path, strerror(errno));
	free(parent);
}

/*
 * The header is as https://sqlite.org/fileformat.html has it. A damaged file does not prevent
 * startup.
 */
static void
check_database(int dir_fd, const char *path)
{
	struct {
		char magic[60];
		uint32_t user_version;
	} header;
	int fd = openat(
	    dir_fd, WIRE_DATABASE, (geteuid() == 0 ? O_RDONLY : O_RDWR) | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0 && (errno == ENOENT || errno == ELOOP))
		return;
	if (fd < 0)
		log_fatal("%s/" WIRE_DATABASE ": %s", path, strerror(errno));
	if (read(fd, &header, sizeof(header)) == sizeof(header) &&
	    memcmp(header.magic, SQLITE_MAGIC, sizeof(SQLITE_MAGIC)) == 0 &&
	    ntohl(header.user_version) > SCHEMA_FORMAT)
		log_fatal("%s/" WIRE_DATABASE
			  " has format %u, from a newer pipetrace; this one reads up to %d",
		    path, ntohl(header.user_version), SCHEMA_FORMAT);
	close(fd);
}

void
state_check(const char *path)
{
	if (access(path, F_OK) < 0 && errno == ENOENT) {
		check_creatable(path);
		return;
	}

	int fd = open_folder(path);

	if (geteuid() != 0 && access(path, W_OK) < 0)
		log_fatal("cannot use state_dir %s: %s", path, strerror(errno));
	check_database(fd, path);
	close(fd);
}
