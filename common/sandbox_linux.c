#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/landlock.h"
#include "common/log.h"
#include "common/policy.h"
#include "common/sandbox.h"

#define ALLOW SCMP_ACT_ALLOW
#define FAIL(error) SCMP_ACT_ERRNO(error)
#define IS(index, value) \
	{ \
		index, SCMP_CMP_EQ, value \
	}
#define MASKED(index, mask, value) \
	{ \
		index, SCMP_CMP_MASKED_EQ, mask, value \
	}
#define SOCKET_TYPE(type) MASKED(1, 0xf, type)
#define STAT_CALLS \
	"stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat"

/* Any call that no rule of the role's groups matches kills the process. */
static const struct rule {
	enum policy_group group;
	uint32_t action;
	const char *calls; /* those that this architecture lacks are skipped */
	struct scmp_arg_cmp when[2];
} rules[] = {
    {POLICY_BASE, ALLOW,
	"read write readv writev recvmsg close poll ppoll epoll_wait epoll_pwait epoll_pwait2 "
	"epoll_ctl"},
    {POLICY_BASE, ALLOW,
	"brk munmap mremap madvise futex sched_yield getrandom sysinfo getpid gettid exit "
	"exit_group"},
    {POLICY_BASE, ALLOW,
	"clock_gettime gettimeofday time nanosleep clock_nanosleep restart_syscall rt_sigreturn "
	"rt_sigprocmask rt_sigaction"},
    {POLICY_BASE, ALLOW, "mmap mprotect", {MASKED(2, PROT_EXEC, 0)}},
    {POLICY_BASE, FAIL(EACCES), "mmap mprotect", {MASKED(2, PROT_EXEC, PROT_EXEC)}},
    {POLICY_BASE, ALLOW, "fcntl", {IS(1, F_GETFL)}},
    {POLICY_BASE, ALLOW, "fcntl", {IS(1, F_SETFL), MASKED(2, O_ASYNC, 0)}},
    {POLICY_BASE, ALLOW, "fcntl", {IS(1, F_GETFD)}},
    {POLICY_BASE, ALLOW, "fcntl", {IS(1, F_SETFD)}},
#ifdef SANITIZED
    {POLICY_BASE, ALLOW, "sigaltstack sched_getaffinity prlimit64 pipe2"},
    {POLICY_BASE, FAIL(ENOTTY), "ioctl", {IS(1, TCGETS)}},
#endif

    {POLICY_NO_FILES, FAIL(EACCES), "open openat " STAT_CALLS},

    /* The other directions would close the listener for every worker. */
    {POLICY_ACCEPT, ALLOW, "shutdown", {IS(1, SHUT_WR)}},
    {POLICY_ACCEPT, ALLOW, "accept4"},

    {POLICY_BROKER, ALLOW, "socketpair", {IS(0, AF_UNIX), SOCKET_TYPE(SOCK_STREAM)}},
    {POLICY_BROKER, ALLOW, "sendmsg lseek pread64"},

    {POLICY_SUPERVISE, ALLOW, "wait4 connect sendto"},
    {POLICY_SUPERVISE, ALLOW, "socket", {IS(0, AF_UNIX), SOCKET_TYPE(SOCK_DGRAM)}},
    {POLICY_SUPERVISE, FAIL(EACCES), "socket", {IS(0, AF_UNIX), SOCKET_TYPE(SOCK_STREAM)}},

    /* clone3 hides its flags from the filter, and only ENOSYS makes libc use clone. */
    {POLICY_THREADS, FAIL(ENOSYS), "clone3"},
    {POLICY_THREADS, ALLOW, "clone", {MASKED(0, CLONE_THREAD, CLONE_THREAD)}},
    {POLICY_THREADS, ALLOW, "rseq set_robust_list sched_getaffinity"},

    {POLICY_READ_PASSED, ALLOW, "lseek pread64"},
    {POLICY_READ_PASSED, ALLOW, "fcntl", {IS(1, F_GETLK)}},
    {POLICY_READ_PASSED, ALLOW, "fcntl", {IS(1, F_SETLK)}},

    {POLICY_READ_FILES, ALLOW, "openat", {MASKED(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)}},
    {POLICY_READ_FILES, ALLOW, "open", {MASKED(1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)}},
    {POLICY_READ_FILES, ALLOW,
	"lseek pread64 getdents64 getuid geteuid getgid getegid " STAT_CALLS},

    {POLICY_WRITE_FILES, ALLOW,
	"open openat pwrite64 fsync fdatasync ftruncate fchmod fstatfs statfs getcwd unlink "
	"unlinkat rename renameat renameat2"},
    {POLICY_WRITE_FILES, ALLOW, "fcntl", {IS(1, F_GETLK)}},
    {POLICY_WRITE_FILES, ALLOW, "fcntl", {IS(1, F_SETLK)}},

    {POLICY_NETWORK, ALLOW, "socket", {IS(0, AF_INET)}},
    {POLICY_NETWORK, ALLOW, "socket", {IS(0, AF_INET6)}},
    /* The resolver tries nscd and the routing table, and manages without either. */
    {POLICY_NETWORK, FAIL(EACCES), "socket", {IS(0, AF_UNIX)}},
    {POLICY_NETWORK, FAIL(EACCES), "socket", {IS(0, AF_NETLINK)}},
    {POLICY_NETWORK, ALLOW, "socketpair", {IS(0, AF_UNIX), SOCKET_TYPE(SOCK_STREAM)}},
    {POLICY_NETWORK, ALLOW,
	"connect shutdown sendto sendmsg sendmmsg recvfrom getsockopt setsockopt getsockname "
	"getpeername pipe pipe2 eventfd2 uname"},
    {POLICY_NETWORK, ALLOW, "ioctl", {IS(1, FIONREAD)}},
};

static const struct policy *entered;
static uint64_t fingerprint;

static int
add_rule(scmp_filter_ctx filter, const struct rule *rule)
{
	unsigned conditions = (rule->when[0].op != 0) + (rule->when[1].op != 0);
	char *calls = base_strdup(rule->calls), *rest = calls;
	int error = 0;

	for (const char *name; error == 0 && (name = strsep(&rest, " ")) != NULL;) {
		int number = seccomp_syscall_resolve_name(name);

		if (number >= 0)
			error = seccomp_rule_add_array(
			    filter, rule->action, number, conditions, rule->when);
	}
	free(calls);
	return error;
}

/* Returns a negative errno on failure. */
static int
filter_calls(const struct policy *policy)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);

	if (filter == NULL)
		return -ENOSYS;
	int error = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
	for (size_t i = 0; i < COUNT(rules) && error == 0; i++)
		if (policy->groups & POLICY_BIT(rules[i].group))
			error = add_rule(filter, &rules[i]);
	if (error == 0) /* for abort() */
		error = add_rule(filter,
		    &(struct rule){POLICY_BASE, ALLOW, "tgkill", {IS(0, (scmp_datum_t)getpid())}});
	if (error == 0)
		error = seccomp_load(filter);
	seccomp_release(filter);
	return error;
}

static void
lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		log_fatal("getrlimit: %s", strerror(errno));
	limit.rlim_cur = limit.rlim_max = LESSER(limit.rlim_cur, most);
	if (setrlimit(resource, &limit) < 0)
		log_fatal("setrlimit: %s", strerror(errno));
}

static void
limit_resources(const struct policy *policy)
{
	lower_limit(RLIMIT_MEMLOCK, 0);
	if (!(policy->groups & POLICY_BIT(POLICY_THREADS)))
		lower_limit(RLIMIT_NPROC, 0);
	if (policy->max_files != 0)
		lower_limit(RLIMIT_NOFILE, policy->max_files);
#ifndef SANITIZED /* the sanitizer maps terabytes */
	if (policy->max_data_mib != 0)
		lower_limit(RLIMIT_DATA, policy->max_data_mib * MIB);
#endif
}

void
sandbox_enter(const char *role, bool waived)
{
	const struct policy *policy = entered = policy_find(role);
	bool speaks = strcmp(role, "master") == 0; /* once, for all the roles */

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		log_fatal("prctl: %s", strerror(errno));
	lower_limit(RLIMIT_CORE, 0);
	if (policy->groups == 0)
		return;
	limit_resources(policy);
	fingerprint = landlock_fingerprint(policy);
	if (!landlock_apply(policy) && speaks)
		log_warn("this kernel has no Landlock, so the roles that open files can reach "
			 "whatever their users can; give each role a user of its own");
	int error = filter_calls(policy);
	if (error != 0 && !waived)
		log_fatal("seccomp is not available (%s), so the %s cannot be confined; "
			  "daemon.allow_unconfined: true accepts that",
		    strerror(-error), role);
	if (error != 0 && speaks)
		log_warn("running without seccomp, as daemon.allow_unconfined permits");
}

bool
sandbox_outdated(void)
{
	return entered != NULL && landlock_fingerprint(entered) != fingerprint;
}
