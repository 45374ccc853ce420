# Makes up 60 days of a project for the demo: a webhook body for each pipeline in DIR, and on
# stdout a curl configuration that pushes its jobs' steps and cache results to URL.
# usage: awk -v dir=DIR -v url=URL -v now=SECONDS -f history.awk

# The same numbers from every awk.
function chance() {
	seed = seed * 16807 % 2147483647
	return seed / 2147483647
}

function vary(value, spread) {
	return value * exp(spread * 2 * (chance() + chance() + chance() - 1.5))
}

function stamp(time) {
	return strftime("\"%Y-%m-%d %H:%M:%S UTC\"", int(time), 1)
}

function attempt(name, stage, status, took, runner,    queued, started) {
	queued = vary(runner == "large" && day >= 48 ? 95 : 6, 0.5)
	started = clock + queued
	clock = started + took
	return sprintf("\"@id\":%d,\"@name\":\"%s\",\"@stage\":\"%s\",\"@status\":\"%s\"," \
	    "\"@started_at\":%s,\"@finished_at\":%s,\"@queued_duration\":%.1f," \
	    "\"runner\":{\"id\":1,\"tags\":[\"%s\"]}",
	    ++job, name, stage, status, stamp(started), stamp(clock), queued, runner)
}

# A Job Hook and a Pipeline Hook spell the same fields with and without a prefix.
function spell(fields, prefix) {
	gsub(/@/, prefix, fields)
	return fields
}

function build(name, stage, took, runner) {
	return "{" spell(attempt(name, stage, "success", took, runner), "") "}"
}

function save(name, text) {
	print text >(dir "/" name ".json")
	close(dir "/" name ".json")
}

function pipeline(    created, sha, i, hit, fetch, builds) {
	id++
	created = clock = now - (60 - day) * 86400
	for (i = 0; i < 10; i++)
		sha = sha sprintf("%04x", int(chance() * 65536))
	hit = chance() < (day < 38 ? 0.95 : 0.12)
	fetch = vary(hit ? 25 : 230, 0.08)
	builds = build("install", "build", fetch + vary(14, 0.1), "small")
	printf "%surl = \"%s/steps?job=%s/-/jobs/%d\"\n", (id > 1001 ? "next\n" : ""), url, home, job
	printf "config = \"%s/curl\"\n", dir
	printf "data-binary = \"cache_hit{cache=\\\"npm\\\"} %d\\n", hit
	printf "step_duration_ms{step=\\\"npm-ci\\\"} %d\"\n", 1000 * fetch
	builds = builds "," build("lint", "test", vary(35, 0.08), "small")
	builds = builds "," build("unit", "test", vary(90 * 1.04 ^ (day / 7), 0.06), "small")
	if (chance() < 0.1)
		save(id "-job", sprintf("{\"object_kind\":\"build\",\"pipeline_id\":%d,%s,%s}", id,
		    project, spell(attempt("e2e", "test", "failed", vary(110, 0.3), "large"), "build_")))
	builds = builds "," build("e2e", "test", vary(150, 0.08), "large")
	save(id "-pipeline", sprintf("{\"object_kind\":\"pipeline\",%s,\"builds\":[%s]," \
	    "\"object_attributes\":{\"id\":%d,\"ref\":\"main\",\"sha\":\"%s\"," \
	    "\"status\":\"success\",\"created_at\":%s,\"finished_at\":%s}}",
	    project, builds, id, sha, stamp(created), stamp(clock)))
}

BEGIN {
	seed = 20260101
	id = 1000
	home = "https://gitlab.example.com/example/generated"
	project = "\"project\":{\"id\":7,\"path_with_namespace\":\"example/generated\"," \
	    "\"default_branch\":\"main\",\"web_url\":\"" home "\"}"
	for (day = 0; day < 59.9; day += 1 / 3)
		pipeline()
}
