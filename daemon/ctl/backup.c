/* backup: copies the database file while the ledger holds it still. */

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/log.h"
#include "common/text.h"
#include "common/wire.h"
#include "daemon/ctl/client.h"
#include "daemon/ctl/commands.h"

/* The folder is the ledger's, and this may be root: no link is followed. */
static int
open_database(struct client *client)
{
	const char *path = arena_printf(&client->arena, "%s/%s", client->state_dir, WIRE_DATABASE);
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0)
		log_fatal("%s: %s", path, strerror(errno));
	if (!S_ISREG(file.st_mode))
		log_fatal("%s is not a plain file", path);
	return fd;
}

int
commands_backup(struct client *client, int argc, char *argv[])
{
	static char block[256 * KIB];
	double size = 0;
	ssize_t n;

	if (getopt(argc, argv, "") != -1 || optind + 1 != argc)
		commands_usage();

	const char *path = argv[optind];
	char *temporary = arena_printf(&client->arena, "%s.partial-XXXXXX", path);

	if (access(path, F_OK) == 0)
		log_fatal("%s exists already", path);
	client_ask(client, CONTROL_HOLD, NULL, NULL);

	int from = open_database(client), to = mkstemp(temporary);

	if (to < 0)
		log_fatal("%s: %s", path, strerror(errno));

	while ((n = read(from, block, sizeof(block))) > 0 && base_write_all(to, block, (size_t)n))
		size += (double)n;
	if (n != 0 || fsync(to) < 0 || close(to) < 0) {
		log_error("cannot copy to %s: %s", path, strerror(errno));
		unlink(temporary);
		return 1;
	}
	client_ask(client, CONTROL_RELEASE, NULL, NULL);
	if (rename(temporary, path) < 0)
		log_fatal("%s: %s", path, strerror(errno));
	printf("copied %s\n", text_size(size).text);
	return 0;
}
