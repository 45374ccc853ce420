#include "daemon/analyst/serve/questions.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"
#include "common/role.h"
#include "common/teams.h"
#include "common/wire.h"
#include "daemon/analyst/live/live.h"
#include "daemon/analyst/live/show.h"
#include "daemon/analyst/month/month.h"
#include "daemon/analyst/report/compare.h"
#include "daemon/analyst/report/page_data.h"
#include "daemon/analyst/report/report.h"
#include "daemon/analyst/report/test_list.h"
#include "daemon/analyst/serve/gauge.h"
#include "proto/page.pb-c.h"
#include "proto/report.pb-c.h"

static bool
is_valid_live(const void *request)
{
	return ((const LiveInquiry *)request)->limit <= LIVE_LIMIT_MAX;
}

static void *
answer_live(struct query *query, const void *request)
{
	return live_make(query, request, base_wall_ms(), role_config->active_timeout);
}

static bool
is_valid_show(const void *request)
{
	return strlen(((const ShowInquiry *)request)->subject) <= MODEL_TEXT_MAX;
}

static bool
asks_for_all(const void *request)
{
	const LiveInquiry *inquiry = request;

	return inquiry->n_repos == 0 && inquiry->n_teams == 0 && inquiry->branch[0] == '\0' &&
	    inquiry->limit == 0;
}

static void *
answer_active(struct query *query, const void *request)
{
	return gauge_make(query, answer_live(query, request));
}

static const char *
fault_of_live(struct arena *arena, const void *request)
{
	const LiveInquiry *inquiry = request;

	return teams_fault(arena, role_config, inquiry->teams, inquiry->n_teams);
}

static const char *
fault_of_comparison(struct arena *arena, const void *request)
{
	const CompareInquiry *inquiry = request;

	return teams_fault(arena, role_config, inquiry->teams, inquiry->n_teams);
}

static const char *
fault_of_report(struct arena *arena, const void *request)
{
	const Inquiry *inquiry = request;

	return teams_fault(arena, role_config, inquiry->teams, inquiry->n_teams);
}

static const char *
fault_of_tests(struct arena *arena, const void *request)
{
	return fault_of_report(arena, ((const TestsInquiry *)request)->filters);
}

const struct question questions_table[] = {
    {QUESTION_LIVE, &live_inquiry__descriptor, is_valid_live, answer_live, fault_of_live},
    {QUESTION_SHOW, &show_inquiry__descriptor, is_valid_show, show_answer},
    {QUESTION_ACTIVE, &live_inquiry__descriptor, asks_for_all, answer_active},
    {QUESTION_REPORT, &inquiry__descriptor, report_is_valid, report_answer, fault_of_report},
    {QUESTION_MONTH, &inquiry__descriptor, report_is_valid, month_answer, fault_of_report},
    {QUESTION_PAGE, &page_inquiry__descriptor, page_data_is_valid, page_data_answer},
    {QUESTION_COMPARE, &compare_inquiry__descriptor, compare_is_valid, compare_answer,
	fault_of_comparison},
    {QUESTION_TESTS, &tests_inquiry__descriptor, test_list_is_valid, test_list_answer,
	fault_of_tests},
};

const size_t questions_count = COUNT(questions_table);

ProtobufCBinaryData
questions_answer(struct query *query, const struct question *question, const void *request)
{
	void *answer = query->code == SQLITE_OK ? question->answer(query, request) : NULL;

	return query->code == SQLITE_OK ? arena_pack(query->arena, answer)
					: (ProtobufCBinaryData){0};
}
