/*
 * backup: a child process copies one state of the database with SQLite's backup interface. Its read
 * keeps the write-ahead log from starting over, so this process kills it if the log fills.
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/log.h"
#include "common/text.h"
#include "common/wire.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"
#include "daemon/ctl/scrubbed.h"
#include "daemon/store/readonly.h"

#define POLL_MS 20

static char *partial;
static volatile pid_t copier;

static void
abandon(const char *why)
{
	if (copier > 0)
		kill(copier, SIGKILL);
	unlink(partial);
}

static void
on_signal(int number)
{
	abandon(NULL);
	signal(number, SIG_DFL);
	raise(number);
}

/* The file is deleted however the program ends, unless it is renamed first. */
static int
create_partial(struct arena *arena, const char *path)
{
	static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	/* SQLite takes a name that begins with "file:" for a URI. */
	partial = arena_printf(arena, "%s%s.partial-XXXXXX", path[0] == '/' ? "" : "./", path);
	int fd = mkstemp(partial);

	if (fd < 0)
		log_fatal("%s: %s", path, strerror(errno));
	log_on_fatal(abandon);
	for (size_t i = 0; i < COUNT(endings); i++)
		if (signal(endings[i], on_signal) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return fd;
}

/* The ledger owns the folder, and we may be root, so no link is followed. */
static int
open_source(struct client *client, enum walfile which)
{
	static const char *const names[] = {WALFILE_NAMES};
	const char *path = arena_printf(&client->arena, "%s/%s", client->state_dir, names[which]);
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0)
		log_fatal("%s: %s", path, strerror(errno));
	if (!S_ISREG(file.st_mode))
		log_fatal("%s is not a plain file", path);
	return fd;
}

static _Noreturn void
copy(struct client *client, const char *path)
{
	int source[WALFILE_COUNT];
	sqlite3 *from, *to;
	sqlite3_backup *backup;
	struct stat file;

	signal(SIGTSTP, SIG_IGN); /* a suspended read would let the log grow */
	for (enum walfile which = 0; which < WALFILE_COUNT; which++)
		source[which] = open_source(client, which);
	readonly_setup();
	if (readonly_open(source, &from) != SQLITE_OK)
		log_fatal("cannot read the database: %s", sqlite3_errmsg(from));
	/* The sync comes after the read has ended. */
	if (sqlite3_open_v2(partial, &to, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK ||
	    sqlite3_exec(to, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL,
		NULL) != SQLITE_OK ||
	    (backup = sqlite3_backup_init(to, "main", from, "main")) == NULL)
		log_fatal("cannot copy to %s: %s", path, sqlite3_errmsg(to));

	int code = sqlite3_backup_step(backup, -1);

	if (code != SQLITE_DONE)
		log_fatal("cannot copy to %s: %s", path,
		    code == SQLITE_IOERR_WRITE ? strerror(errno) : sqlite3_errstr(code));
	sqlite3_backup_finish(backup);
	/* Once the read has begun, its lock keeps the files in place. */
	for (enum walfile which = 0; which < WALFILE_COUNT; which++)
		if (fstat(source[which], &file) < 0 || file.st_nlink == 0)
			log_fatal("the ledger restarted just as the copy began; try again");
	_exit(0);
}

static void
await_copier(struct client *client)
{
	int status = 0;

	while (waitpid(copier, &status, WNOHANG) == 0) {
		client_ask(client, CONTROL_BACKUP, NULL, NULL);
		nanosleep(&(struct timespec){.tv_nsec = POLL_MS * NS_PER_MS}, NULL);
	}
	copier = 0;
	if (WIFSIGNALED(status))
		log_fatal("the copy was ended by signal %d", WTERMSIG(status));
	if (status != 0)
		exit(1); /* the child has logged why, and removed the file */
}

int
commands_backup(struct client *client, int argc, char *argv[])
{
	if (getopt(argc, argv, "") != -1 || optind + 1 != argc)
		commands_usage();

	const char *path = argv[optind];

	if (access(path, F_OK) == 0)
		log_fatal("%s exists already", path);
	scrubbed_await(client);

	int to = create_partial(&client->arena, path);

	signal(SIGCHLD, SIG_DFL);
	if ((copier = fork()) < 0)
		log_fatal("cannot start the copy: %s", strerror(errno));
	if (copier == 0)
		copy(client, path);
	await_copier(client);

	off_t size = lseek(to, 0, SEEK_END);

	if (fsync(to) < 0 || close(to) < 0 || rename(partial, path) < 0)
		log_fatal("cannot copy to %s: %s", path, strerror(errno));
	printf("copied %s\n", text_size((double)size).text);
	return 0;
}
