/*
 * pipetrace-config PART FILE [-v]: reads the configuration and writes one role's part of it.
 *
 * Holds: for a moment, whatever that part names. Other roles' files are never opened.
 * Talks to: nobody. The daemon's environment is on stdin, and the result goes to stdout.
 * Distrusts: nothing but mistakes; the operator wrote its input.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/os.h"
#include "daemon/config/document.h"
#include "daemon/config/keys.h"

#define DEFAULT_FILE SYSCONFDIR "/pipetrace/config.yaml"

static bool
read_file(const char *path, struct buf *contents)
{
	int fd = open(path, O_RDONLY | O_NOCTTY);
	bool read = fd >= 0 && buf_read(contents, fd, LOADER_FILE_MAX);
	int error = errno;

	if (fd >= 0)
		close(fd);
	errno = error;
	return read;
}

/* Returns whether root saved the environment. In a reload, our own user id does not show that. */
static bool
restore_environment(void)
{
	static char *saved; /* the environment points into it */
	struct stat file;
	size_t size;

	if (fstat(STDIN_FILENO, &file) < 0 || (saved = os_memory_read(STDIN_FILENO, &size)) == NULL)
		log_fatal("this program is started by pipetraced");
	for (size_t at = 0; at < size; at += strlen(saved + at) + 1)
		putenv(saved + at);
	unsetenv("OPENSSL_CONF"); /* the roles never see it, so our checks must not either */
	return file.st_uid == 0;
}

static unsigned
roles_of(const char *part)
{
	for (enum role role = 0; role < ROLE_COUNT; role++)
		if (strcmp(part, role_names[role]) == 0)
			return ROLE_BIT(role_program(role));
	if (strcmp(part, "translate") == 0)
		return LOADER_TRANSLATE;
	return strcmp(part, "all") == 0 ? LOADER_ALL_ROLES : LOADER_CTL;
}

static int
list_keys(void)
{
	for (const struct key *key = keys_config; key->path != NULL; key++)
		printf("%s\t%s\n", key->path, key->fallback ? key->fallback : "");
	for (const struct key *key = keys_receiver; key->path != NULL; key++)
		printf("receivers.%s.%s\t%s\n", keys_receiver_types->name, key->path,
		    strcmp(key->field, "url_path") == 0 ? keys_receiver_types->url_path
			: key->fallback != NULL		? key->fallback
							: "");
	for (const struct key *key = keys_exporter; key->path != NULL; key++)
		printf("exporters.NAME.%s\t%s\n", key->path, key->fallback ? key->fallback : "");
	for (const struct key *key = keys_destination; key->path != NULL; key++)
		printf("notify.NAME.%s\t%s\n", key->path, key->fallback ? key->fallback : "");
	return 0;
}

int
main(int argc, char *argv[])
{
	static struct loader given = {.read_file = read_file}, loader;
	static struct buf yaml;

	os_seclude("pt-config");
	if (argc == 2 && strcmp(argv[1], "--keys") == 0)
		return list_keys();
	if (argc < 3)
		log_fatal("this program is started by pipetraced");
	given.started_as_root = restore_environment();
	given.roles = roles_of(argv[1]);
	given.file = argv[2][0] != '\0' ? argv[2] : DEFAULT_FILE;
	if (!read_file(given.file, &yaml)) {
		if (errno != ENOENT || argv[2][0] != '\0')
			log_fatal("cannot read %s: %s", given.file, strerror(errno));
		given.file = "";
	}

	loader = given;
	bool loaded = document_load(&loader, buf_text(&yaml), yaml.length);
	fputs(buf_text(&loader.messages), stderr);
	if (loaded && given.roles == LOADER_ALL_ROLES) {
		loader_free(&loader);
		loader = given;
		loader.roles = ROLE_BIT(ROLE_MASTER);
		loaded = document_load(&loader, buf_text(&yaml), yaml.length);
	}
	if (!loaded)
		return 1;
	if (argc > 3)
		loader.config->log_level = LOG_LEVEL_DEBUG;
	ProtobufCBinaryData part = arena_pack(&loader.arena, loader.config);
	if (!os_memory_write(STDOUT_FILENO, part.data, part.len))
		log_fatal(
		    "cannot hand over %zu bytes of configuration: %s", part.len, strerror(errno));
	return 0;
}
