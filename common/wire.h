/* Message types, one enum per channel. Comments name the body, from proto/. */
#pragma once

#include "common/base.h"

/* The master and each child. */
enum wire_master {
	MASTER_READY = 1, /* child: it is ready to serve */
	MASTER_WANT, /* child: Peer, the role to which it needs a channel */
	MASTER_LOG, /* child: LogLine, when logs go to syslog */
	MASTER_PEER, /* master: Peer and a descriptor */
	MASTER_STOP, /* master: Stop */
	MASTER_ROSTER, /* master: Roster, to the ledger, on each change */
	MASTER_EVICT, /* child: Peer, the role to kill; only the ledger may, and only an analyst */
	MASTER_WAKE, /* child: Peer, a role for which there is work; only the ledger may */
	MASTER_IDLE, /* child: no body; it has been idle for long, and may be stopped */
	MASTER_FATAL, /* child: LogLine, the error with which it is about to exit */
};

/* Workers and the ledger. */
enum wire_history {
	HISTORY_LOOKUP = 16, /* worker: Lookup; answered by KNOWN or VERDICT */
	HISTORY_COMMIT, /* worker: Commit; answered by VERDICT */
	HISTORY_KNOWN, /* ledger: Known */
	HISTORY_VERDICT, /* ledger: Verdict */
	HISTORY_HEALTH, /* ledger: Health, at first and on each change */
	HISTORY_GUEST, /* ledger: a descriptor, on which pipetracectl sends HTTP */
	HISTORY_ACTIVITY, /* worker: Activity */
	HISTORY_PUSH, /* worker: Push; answered by VERDICT */
	HISTORY_TASK, /* ledger: Task, to the parser */
	HISTORY_DONE, /* parser: Done, once for each task */
	HISTORY_CENSUS, /* metrics worker: no body; answered with a Census. CONTROL_ANALYST too */
	HISTORY_TRAY, /* ledger: a descriptor, for COMMITs of progress that get no answer */
	HISTORY_TESTS, /* worker or parser: TestReport; answered by VERDICT */
};

/* The parser and the fetcher. */
enum wire_api {
	API_QUERY = 80, /* parser: Query; answered by any number of CHUNKs and then ENDING */
	API_CREDIT, /* parser: Credit, for each CHUNK */
	API_CHUNK, /* fetcher: Chunk */
	API_ENDING, /* fetcher: Ending */
	API_THROTTLE, /* fetcher: Throttle; the parser passes it on to the ledger */
};

/* The metrics worker and the exporter. */
enum wire_metrics {
	METRICS_PARCEL = 112, /* worker: Parcel, which replaces any that has yet to be sent */
};

/* The exporter and the ledger. */
enum wire_spool {
	SPOOL_FETCH = 32, /* exporter: Fetch; answered by BATCH */
	SPOOL_ACK, /* exporter: Ack */
	SPOOL_BATCH, /* ledger: Batch */
	SPOOL_TROUBLE, /* exporter: Trouble */
	SPOOL_GUEST, /* ledger: a descriptor, on which pipetracectl sends sample notices */
};

/* pipetracectl and the exporter. */
enum wire_sample {
	SAMPLE_POST = 44, /* pipetracectl: Letter; answered with a Sampled */
};

/* pipetracectl and the ledger. Any request may be answered by CONTROL_ERROR. */
enum wire_control {
	CONTROL_ERROR = 48, /* ledger: LogLine */
	CONTROL_SEND, /* no body; answered with a descriptor to a worker, if there is one */
	CONTROL_STATUS, /* no body; answered with a Status */
	CONTROL_ASIDE, /* AsideRange; answered with an AsideList, as are the next two */
	CONTROL_REQUEUE,
	CONTROL_DISCARD,
	CONTROL_BACKUP, /* no body; refused while a reader keeps the write-ahead log at its limit */
	/* As CONTROL_ANALYST, for the questions that role_answering() names. */
	CONTROL_LIVE_ANALYST,
	CONTROL_BACKFILL, /* Backfill; answered with a Progress */
	CONTROL_FORGET, /* Forget; answered with a Forgotten */
	CONTROL_ANALYST, /* no body; answered with a descriptor to the analyst, if it runs */
	CONTROL_EXPORTER = 60, /* no body; answered with a descriptor to the exporter, if it runs */
	CONTROL_SCRUB, /* no body; answered with a Scrub */
	CONTROL_MASTER, /* no body; answered with a descriptor to the master, once available */
	CONTROL_RELOAD, /* on that descriptor: no body; echoed once the reload has succeeded */
};

/* The ledger and the analyst. */
enum wire_analyst {
	ANALYST_FILE = 128, /* ledger: a descriptor; one for each file of the database, at first */
	ANALYST_GUEST, /* ledger: a descriptor, on which a client sends queries */
	ANALYST_GAUGER, /* the same, for the metrics worker, which may ask only QUESTION_ACTIVE */
	ANALYST_DECIDED, /* analyst: Decided; answered by HISTORY_VERDICT */
	ANALYST_FRESHEN, /* analyst: no body; echoed once unfinished jobs' events are committed */
};

/* The analyst and a client, which has one question open at most. CONTROL_ERROR refuses it. */
enum wire_question {
	QUESTION_ACTIVE = 143, /* LiveInquiry; answered with a Tally of jobs and findings */
	QUESTION_PULSE, /* analyst: no body; it has read the question */
	QUESTION_REPORT, /* Inquiry; answered with a Report */
	QUESTION_LIVE, /* LiveInquiry; answered with a Live */
	QUESTION_SHOW, /* ShowInquiry; answered with a Shown */
	QUESTION_PAGE, /* PageInquiry; answered with a PageData */
	QUESTION_COMPARE, /* CompareInquiry; answered with a Comparison */
	QUESTION_MONTH, /* Inquiry; answered with a Month */
	QUESTION_TESTS, /* an inquiry of tests.proto; answered with its list of tests */
};

/* The signer, and workers or the fetcher. Neither may send the other's message. */
enum wire_signer {
	SIGNER_SIGN = 80, /* worker: Signing; answered by a Signing with the signature */
	SIGNER_JWT, /* fetcher: JwtOrder; answered by a Jwt */
};

/* The fetcher and the minter. */
enum wire_minter {
	MINTER_READ = 88, /* fetcher: AppReply; answered by an AppReading */
};

/* pipetracectl and pipetrace-translate. */
enum wire_translate {
	TRANSLATE_FILE = 96, /* pipetracectl: File */
};

#define WIRE_QUERIES_MAX 4 /* open at once */
#define WIRE_THROTTLE_REPEAT_MS 5000 /* so that a restarted ledger learns of a Throttle too */
#define WIRE_APP_REPLY_MAX (256 * KIB)
#define WIRE_CLOCK_OFFSET_MAX 3600 /* seconds; no more than an installation token lives anyway */
#define WIRE_ROWS_MAX 10000 /* of a report */
#define WIRE_WINDOW_DAYS 14 /* of a comparison, unless another is asked for */
#define WIRE_WINDOW_DAYS_MAX 3660

#define WIRE_STEPS_PATH "/steps"
#define WIRE_TESTS_PATH "/tests"

/* Of one TestReport. */
#define WIRE_TESTS_MAX 200000
#define WIRE_TEST_NAME_MAX 1024 /* bytes, of a suite's name too */
#define WIRE_TEST_NAMES_BYTES (16 * MIB) /* of all names and suites together */

/* In the state directory. */
#define WIRE_CONTROL_SOCKET "control.sock"
#define WIRE_DATABASE "ledger.db"

/* Size limits: for messages without lists, and for those that carry a whole pipeline. */
#define WIRE_SMALL (8 * KIB)
#define WIRE_LARGE (192 * MIB)
