/*
 * pipetraced: the launcher, which becomes the master.
 *
 * Holds: root, until the ports are bound and the keepers are forked. Never a secret or network
 * bytes. Talks to: one keeper per role, and each child. Distrusts: its children's messages.
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "common/arena.h"
#include "common/log.h"
#include "common/os.h"
#include "common/sandbox.h"
#include "daemon/master/account.h"
#include "daemon/master/keeper.h"
#include "daemon/master/listener.h"
#include "daemon/master/rehearsal.h"
#include "daemon/master/spawn.h"
#include "daemon/master/state.h"
#include "daemon/master/supervisor.h"

#define SAVED_ENVIRONMENT "PIPETRACE_ENVIRONMENT_FD"

static _Noreturn void
usage(int status)
{
	fputs("usage: pipetraced [-nvV] [-f file]\n"
	      "  -f, --config FILE  the configuration (default " SYSCONFDIR
	      "/pipetrace/config.yaml)\n"
	      "  -n                 check the configuration and exit\n"
	      "  -v                 log every request\n"
	      "  -V                 print the version and exit\n",
	    status == 0 ? stdout : stderr);
	exit(status);
}

/*
 * The environment may hold any role's secret. It moves to a file that only pipetrace-config reads,
 * and this program starts again without it. Returns that file the second time round.
 */
static int
shed_environment(char *argv[])
{
	static const char *const kept[] = {
	    "LISTEN_PID", "LISTEN_FDS", "NOTIFY_SOCKET", "SYSTEMD_EXEC_PID"};
	const char *saved = getenv(SAVED_ENVIRONMENT);
	char *clean[COUNT(kept) + 2] = {0}, *own = NULL;
	struct arena arena = {0};
	size_t count = 0;

	if (saved != NULL)
		return (int)strtol(saved, NULL, 10);
	int fd = spawn_save_environment();
	clean[count++] = arena_printf(&arena, SAVED_ENVIRONMENT "=%d", fd);
	for (size_t i = 0; i < COUNT(kept); i++)
		if (getenv(kept[i]) != NULL)
			clean[count++] = arena_printf(&arena, "%s=%s", kept[i], getenv(kept[i]));
	if (fcntl(fd, F_SETFD, 0) == 0 && (own = os_own_path(argv[0])) != NULL)
		execve(own, argv, clean);
	log_fatal("cannot start again with a clean environment: %s", strerror(errno));
}

static int
connect_service_manager(void)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (path == NULL || strlen(path) >= sizeof(address.sun_path))
		return -1;
	memcpy(address.sun_path, path, strlen(path));
	if (path[0] == '@')
		address.sun_path[0] = '\0'; /* the abstract namespace */
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 ||
	    connect(fd, (struct sockaddr *)&address,
		offsetof(struct sockaddr_un, sun_path) + strlen(path)) < 0)
		log_fatal("NOTIFY_SOCKET %s: %s", path, strerror(errno));
	return fd;
}

static void
prepare_process(void)
{
	struct rlimit files;
	sigset_t held;

	/* A closed standard descriptor would be reused, and then written to as the log. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			exit(1);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&held);
	sigaddset(&held, SIGHUP); /* until the supervisor handles it */
	sigprocmask(SIG_BLOCK, &held, NULL);
	umask(022);
	tzset();
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static void
close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

/* Each role's files are read here, as root, so that they need not be readable by the role. */
static int
read_part(const struct spawn_config *source, enum role role)
{
	/* The full check has already printed the messages. */
	int unheard = open("/dev/null", O_WRONLY);
	int fd = spawn_config(source, role_names[role], unheard);

	if (fd < 0)
		log_fatal("the configuration changed while it was being read");
	close(unheard);
	return fd;
}

static int
start_keeper(struct keeper_plan plan, const Config *config, const char *argv0)
{
	plan.program.fd = -1;
	if (plan.role != ROLE_MASTER)
		spawn_find(&plan.program, argv0, role_names[role_program(plan.role)]);
	plan.config_fd =
	    supervisor_wanted(plan.role, config) > 0 ? read_part(&plan.config, plan.role) : -1;
	int keeper = keeper_fork(&plan);
	close_if_open(plan.config_fd);
	close_if_open(plan.program.fd);
	for (int i = 0; i < plan.assets.count; i++)
		close(plan.assets.fds[i]);
	return keeper;
}

static _Noreturn void
launch(const struct spawn_config *source, const Config *config, const char *argv0)
{
	struct supervisor_plan plan = {.config = config};
	struct account accounts[ROLE_COUNT];
	struct keeper_assets assets[ROLE_COUNT] = {0};

	log_setup("master", config->log_level, config->log_json ? LOG_JSON : LOG_TEXT);
	account_resolve(accounts, config, true);
	assets[ROLE_LEDGER] =
	    (struct keeper_assets){{state_open(config->state_dir, &accounts[ROLE_LEDGER])}, 1};
	listener_open_all(assets);
	plan.notify_fd = connect_service_manager();

	for (enum role role = 0; role < ROLE_COUNT; role++)
		plan.keepers[role] = start_keeper((struct keeper_plan){.role = role,
						      .account = accounts[role],
						      .config = *source,
						      .assets = assets[role]},
		    config, argv0);
	close(source->environment_fd);
	close_if_open(source->program.fd);

	account_become(&accounts[ROLE_MASTER]);
	os_seclude("pipetraced");
	supervisor_setup(&plan);
	sandbox_enter("master", config->allow_unconfined);
	supervisor_run();
}

int
main(int argc, char *argv[])
{
	static const struct option options[] = {{"config", required_argument, NULL, 'f'},
	    {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {0}};
	static struct arena arena;
	struct spawn_config source = {.path = ""};
	bool check_only = false;

	log_setup("pipetraced", LOG_LEVEL_INFO, LOG_PLAIN);
	for (int option; (option = getopt_long(argc, argv, "f:hnvV", options, NULL)) != -1;) {
		if (option == 'f' && optarg[0] != '\0')
			source.path = optarg;
		else if (option == 'n')
			check_only = true;
		else if (option == 'v')
			source.verbose = true;
		else if (option == 'V')
			return puts("pipetraced " VERSION) < 0;
		else
			usage(option == 'h' ? 0 : 1);
	}
	if (optind < argc)
		usage(1);

	prepare_process();
	source.environment_fd = shed_environment(argv);
	spawn_find(&source.program, argv[0], "config");
	int fd = spawn_config(&source, "all", STDERR_FILENO);
	const Config *config = fd < 0 ? NULL : role_read_config(&arena, fd);
	if (config == NULL)
		return 1;
	close(fd);
	listener_setup(config);
	if (check_only)
		return puts(rehearsal_verdict(&source, config, argv[0])) < 0;
	launch(&source, config, argv[0]);
}
