/*
 * notice slack|webhook EVENT NAME COUNT [USUAL]: prints the body of a notice in which all of users'
 * text is NAME, and each list has COUNT entries. A late job usually waits USUAL seconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/destination.h"
#include "common/view/notice.h"

static struct arena arena;

static Finding *
make_finding(char *name, size_t count)
{
	static uint8_t trace_id[16] = {[15] = 7};
	Finding *finding = arena_message(&arena, &finding__descriptor);

	finding->id = "f1";
	finding->server = "ci.example.com";
	finding->repo = finding->workflow = finding->job = finding->title = finding->author = name;
	finding->sha = "0123456789abcdef";
	finding->confidence = 1;
	finding->worse = finding->ongoing = true;
	finding->wait = 7800;
	finding->ended = MS_PER_DAY;
	finding->trace_id = (ProtobufCBinaryData){sizeof(trace_id), trace_id};
	finding->text = arena_printf(&arena, "`%s` got slower.", name);
	finding->detail = arena_printf(&arena, "%s is `%s``%s`!", name, name, name);
	finding->advice = arena_printf(&arena, "See \"%s\" and `%s`", name, name);
	finding->links = arena_message(&arena, &links__descriptor);
	finding->links->commit = arena_printf(&arena, "https://ci.example.com/%s", name);
	finding->links->compare = "javascript:alert(1)";
	finding->links->pipeline = "https://ci.example.com/pipelines/1?a=1&b=2";
	for (size_t i = 0; i < count; i++) {
		TestName *test = arena_message(&arena, &test_name__descriptor);

		test->suite = test->name = name;
		ARENA_PUSH(&arena, finding->jobs, finding->n_jobs, name);
		ARENA_PUSH(&arena, finding->tests, finding->n_tests, test);
	}
	return finding;
}

static LiveJob *
make_job(char *name, double usual)
{
	LiveJob *job = arena_message(&arena, &live_job__descriptor);

	job->repo = job->workflow = job->ref = job->job = job->runner_class = name;
	job->pipeline_id = "1";
	job->url = arena_printf(&arena, "https://ci.example.com/%s", name);
	job->seconds = 1500;
	job->usual_seconds = usual;
	return job;
}

static Report *
make_report(char *name, size_t count)
{
	Report *report = arena_message(&arena, &report__descriptor);
	Row *total = report->total = arena_message(&arena, &row__descriptor);
	Measure *measure = arena_message(&arena, &measure__descriptor);
	WhatIf *what_if = arena_message(&arena, &what_if__descriptor);
	Finding *finding = make_finding(name, 1);

	measure->value = 480;
	report->push_wait = report->pipeline_duration = total->queue = total->duration =
	    total->cache = total->retries = measure;
	report->pipelines = 1200;
	report->projects = 3;
	what_if->repo = what_if->workflow = what_if->job = name;
	what_if->saves = 80;
	for (size_t i = 0; i < count; i++) {
		ARENA_PUSH(&arena, report->findings, report->n_findings, finding);
		ARENA_PUSH(&arena, report->what_ifs, report->n_what_ifs, what_if);
	}
	return report;
}

int
main(int argc, char *argv[])
{
	Config config = CONFIG__INIT;
	Exporter to = EXPORTER__INIT;
	Notice notice = NOTICE__INIT;

	if (argc != 5 && argc != 6)
		return 2;

	size_t count = strtoul(argv[4], NULL, 10);

	config.web_url = "https://pages.example.com";
	config.web_trace_url = "https://traces.example.com/{trace_id}";
	to.type = strcmp(argv[1], "slack") == 0 ? EXPORTER__TYPE__SLACK : EXPORTER__TYPE__WEBHOOK;
	notice.id = "n1";
	for (size_t i = 0; i < COUNT(destination_events); i++)
		if (strcmp(argv[2], destination_events[i]) == 0)
			notice.event = (Notice__Event)i;
	notice.late_jobs = notice.late_projects = (uint32_t)count;
	if (notice.event == NOTICE__EVENT__LATE)
		notice.job = make_job(argv[3], argc == 6 ? strtod(argv[5], NULL) : 10);
	else if (notice.event == NOTICE__EVENT__DIGEST)
		notice.report = make_report(argv[3], count);
	else
		notice.finding = make_finding(argv[3], count);

	ProtobufCBinaryData body = notice_render(&arena, &config, &to, &notice);
	bool written = fwrite(body.data, 1, body.len, stdout) == body.len;

	arena_free(&arena);
	return !written;
}
