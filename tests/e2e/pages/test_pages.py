"""The pages about history, through the real daemon."""

import csv
import io
import re
from datetime import datetime, timezone
from html.parser import HTMLParser
from urllib.parse import urlencode, urlsplit

from harness import github, odd_names, payloads, simulate
from harness.daemon import SECRET
from harness.odd_names import BRANCH, CACHE, CLASS, JOB, OTHER_JOB, REPO, STEP
from harness.simulate import DAY, HOUR, MIDNIGHT, History, Job
from harness.web import WEB, get


class Page(HTMLParser):
    def __init__(self, daemon, target):
        super().__init__()
        reply = get(daemon, target)
        assert reply.status == 200, (target, reply.text[-300:])
        self.source, self._texts, self.links = reply.text, [], []
        self.feed(reply.text)
        self.text = "".join(self._texts)

    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "img")
        assert not any(name.startswith("on") for name, _ in attributes)
        self.links += [value for name, value in attributes if name == "href"]

    def handle_data(self, data):
        self._texts.append(data)

    def link(self, start):
        return next(link for link in self.links if link.startswith(start))


def address(path, **parameters):
    return f"{path}?{urlencode({'since': '2020-01-01', **parameters})}"


def table(daemon, path, **parameters):
    reply = get(daemon, address(path, format="csv", **parameters))
    assert reply.status == 200 and reply.headers["Content-Type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(reply.text.removeprefix("\ufeff"))))


def start_odd(start_daemon):
    daemon = start_daemon(web={**WEB, "trace_url": "https://traces.example.com/{trace_id}"},
                          receiver=odd_names.RECEIVER)
    history = odd_names.history()
    simulate.feed(daemon, history)
    return daemon, history, simulate.report(daemon)["findings"][0]["id"]


def test_names_stay_text(start_daemon):
    daemon, history, finding = start_odd(start_daemon)
    for target, names in [
            (address("/"), [REPO, JOB]),
            (address("/project", repo=REPO), [REPO, JOB, OTHER_JOB, BRANCH]),
            (address("/project", repo=REPO, branch=BRANCH), [JOB, "5 pipelines"]),
            (address("/job", repo=REPO, job=JOB), [JOB, STEP, CACHE, BRANCH]),
            (address("/job", repo=REPO, job=OTHER_JOB), [OTHER_JOB, "script_failure"]),
            (address("/finding", repo=REPO, id=finding), [JOB, history.runs[30].sha[:7]]),
            (address("/runners"), [CLASS])]:
        text = Page(daemon, target).text
        assert [name for name in names if name not in text] == [], target
    assert JOB not in Page(daemon, address("/job", repo=REPO, job=OTHER_JOB)).text


def test_every_link_leads_on(start_daemon):
    daemon, history, _ = start_odd(start_daemon)
    waiting, seen, outward, other_periods = [address("/")], set(), set(), set()
    while waiting:
        target = waiting.pop()
        if target in seen:
            continue
        seen.add(target)
        if "format=csv" in target:
            assert get(daemon, target).status == 200, target
            continue
        page = Page(daemon, target)
        for link in page.links:
            if link.startswith("#"):
                assert f'id="{link[1:]}"' in page.source
            elif link.startswith("/"):
                if not re.search(r"since=\d+d", link):
                    waiting.append(link)
                elif not link.startswith("/finding"):  # which another period may not have
                    other_periods.add(link)
            else:
                outward.add(link)
    for link in other_periods:
        assert get(daemon, link).status == 200, link
    assert {urlsplit(each).path for each in seen} == {
        "/", "/live", "/runners", "/month", "/tests", "/project", "/job", "/finding", "/pipeline"}
    assert {urlsplit(each)[:2] for each in outward} == {
        ("https", "gitlab.example.com"), ("https", "traces.example.com")}
    assert any(each.endswith(f"/-/commit/{history.runs[-1].sha}") for each in outward)


def test_unknown_names_and_bad_parameters(start_daemon):
    daemon = start_daemon(web=WEB)
    daemon.store(payloads.pipeline())
    for target in [address("/project", repo="acme/*"), address("/project", repo="<img>"),
                   address("/project", repo="acme/shop", server="other.example.com"),
                   address("/job", repo="acme/shop", job="*"), address("/finding", id="0")]:
        reply = get(daemon, target)
        assert reply.status == 404 and "<img" not in reply.text, target
    # The choice of a period must not be a dead end.
    reply = get(daemon, address("/finding", id="0"))
    assert reply.status == 404 and "id=0&#38;since=365d" in reply.text
    for target, name in [("/project", "repo"), ("/job?repo=a", "job"), ("/finding", "id"),
                         ("/?since=soon", "since"), ("/runners?format=pdf", "format"),
                         ("/?since=2021-01-01&until=2020-01-01", "until")]:
        reply = get(daemon, target)
        assert reply.status == 400 and f">{name}: " in reply.text, target


def test_empty_daemon_says_what_to_do(start_daemon):
    daemon = start_daemon(web=WEB)
    for path in ["/", "/runners"]:
        assert "pipetracectl backfill" in Page(daemon, path).text
    daemon.store(payloads.pipeline())
    text = Page(daemon, address("/", until="2020-02-02")).text
    assert "What to do next" not in text and "Choose a longer" in text


def test_tables_download(start_daemon):
    daemon, history, finding = start_odd(start_daemon)
    [project] = table(daemon, "/")
    assert (project["repo"], float(project["wait_seconds"])) == (REPO, history.wait)
    assert {row["job"] for row in table(daemon, "/project", repo=REPO)} == {
        "'" + JOB, "'" + OTHER_JOB}
    assert {row["step"] + row["cache"] for row in table(daemon, "/job", repo=REPO, job=JOB)} == {
        "'" + STEP, "'" + CACHE}
    [runners] = table(daemon, "/runners")
    assert CLASS in "".join(runners.values())
    assert float(runners["runner_seconds"]) == history.runner_seconds
    evidence = table(daemon, "/finding", repo=REPO, id=finding)[0]
    assert evidence["unit"] == "seconds"
    assert 280 < float(evidence["after"]) - float(evidence["before"]) < 320


def test_a_server_narrows_the_pages(start_daemon):
    daemon = start_daemon(web=WEB)
    simulate.feed(daemon, *(
        History([Job(name)], 3, project=payloads.project(instance=f"https://{name}.example"))
        for name in "ab"))
    assert len(table(daemon, "/")) == 2
    assert [row["server"] for row in table(daemon, "/", server="b.example")] == ["b.example"]
    assert "server=b.example" in Page(daemon, address("/", server="b.example")).link("/project")


def test_hours_of_the_week(start_daemon):
    """Each day, three jobs queue for 40 s at 09:00, and one for 5 minutes at 22:50."""
    def scenario(run):
        late = run.index % 2
        run.time = MIDNIGHT + run.index // 2 * DAY + (22 * HOUR + 3000 if late else 9 * HOUR)
        run["unit"].shards, run["unit"].queue = (1, 300) if late else (3, 40)

    daemon = start_daemon(web=WEB, receiver=simulate.RECEIVER)
    history = History([Job("unit", seconds=600, noise=0, queue_noise=0)], 6, scenario)
    simulate.feed(daemon, history)
    expected = {}
    for run in history.runs:
        day = datetime.fromtimestamp(payloads.EPOCH + run.time, timezone.utc).strftime("%a")
        expected |= ({(day, 22): (str(run.id), "5m×1"), (day, 23): (None, "×1")} if run.index % 2
                     else {(day, 9): (str(run.id), "40s×3")})
    week = Page(daemon, address("/runners")).source.split('class="week"')[1].split("</table>")[0]
    shown = {}
    for row in week.split("<tr><th>")[2:]:
        for hour, cell in enumerate(re.split("<td[^>]*>", row.strip())[1:]):
            if cell:
                link = re.search(r"id=(\d+)", cell)
                shown[row[:3], hour] = link and link[1], re.sub("<[^>]*>", "", cell)
    assert shown == expected


def test_a_line_breaks_where_nothing_ran(start_daemon):
    """Four days of runs, a pause, a lone run, another pause, and four more days."""
    def scenario(run):
        run.time = MIDNIGHT + run.index * 2 * HOUR + 8 * DAY * ((run.index > 47) + (run.index > 48))

    daemon = start_daemon(web=WEB)
    simulate.feed(daemon, History([Job("unit")], 97, scenario))
    for target in [address("/"), address("/job", repo="acme/shop", job="unit")]:
        source = Page(daemon, target).source
        lines = re.findall(r'class="(?:course|area)" d="([^"]*)"', source)
        assert lines and 'class="lone"' in source
        for line in lines:
            stretches = [[float(x) for x in re.findall(r"(?:^|[LH])([\d.]+)", part)]
                         for part in line.split("M")[1:]]
            assert [(min(xs) > 75, max(xs) < 25) for xs in stretches] == [
                (False, True), (True, False)]


def test_workflows_are_told_apart(start_daemon):
    daemon = start_daemon(web=WEB, service=None, receivers={
        "gitlab": None, "github": {"endpoint": "127.0.0.1:0", "secret": SECRET}})
    for conclusion in None, "success":
        for file in "ci.yml", "lint.yml":
            run = github.run(file=file, conclusion=conclusion)
            for hook in github.hooks(run, [github.job(run, conclusion=conclusion)]):
                assert github.deliver(daemon, hook, SECRET).status == 200
    recent = Page(daemon, address("/project", repo="acme/shop")).text.split("Recent pipelines")[1]
    for file in "ci.yml", "lint.yml":
        assert file in recent
        for text in Page(daemon, "/live").text, daemon.ctl("live").stdout:
            assert text.count(f"acme/shop ({file})") == 2


def test_long_names_keep_pages_small(start_daemon):
    """A quote takes five bytes in a page, and three in a link."""
    def long(start):
        return start.ljust(255, '"')

    def scenario(run):
        for job in run.jobs:
            job.fails = run.index >= 20 and job.name < "j3"

    daemon = start_daemon(web=WEB)
    jobs = [Job(long(f"j{n}x"), seconds=60 + n) for n in range(60)]
    owners = [{**payloads.project(long(f"acme/{n}"), n), "web_url": f"{payloads.INSTANCE}/a/{n}"}
              for n in range(1, 57)]
    simulate.feed(daemon, History(jobs, 26, scenario, project=owners[0]),
                  History(jobs[:1], 160, project=owners[0], start=MIDNIGHT - 30 * DAY),
                  *(History(jobs[:1], 26, scenario, project=owner) for owner in owners[1:]))
    overview = Page(daemon, address("/"))
    assert overview.source.count('class="finding') > 20
    for target in [address("/"), address("/project", repo=long("acme/1")), address("/runners"),
                   address("/job", repo=long("acme/1"), job=jobs[0].name),
                   overview.link("/finding"), overview.link("/pipeline")]:
        assert len(Page(daemon, target).source.encode()) < 500_000, target[:12]
