"""What Slack, Mattermost and a webhook's receiver get to see of a notice."""

import json
from urllib.parse import urlsplit

import pytest

from harness import programs
from harness.chat import Mattermost, Slack

EVENTS = ["finding", "resolved", "late", "digest"]
LABELS = {"Details", "Commit", "Pipeline", "Trace", "Job", "Live view", "Overview"}
HOSTS = {"ci.example.com", "pages.example.com", "traces.example.com"}
NAMES = [
    "<!channel> <!here|x> <!subteam^S1> <@U1> <#C1>", "@all @here @channel @ann ~town-square #tag",
    "[x](https://evil.example) ![x](//evil.example/a.png)", "<https://evil.example|x>",
    "https://evil.example/a www.evil.example mailto:a@evil.example", "&lt;!channel&gt; &#64;all",
    "*x* _x_ ~~x~~ **x** :tada:", "x\n# x\n> x\n```\n/merge\r@all", "# x", "> x", "- x", "x\\",
    "x|y> <https://evil.example", "[x]: https://evil.example", "\u202e\x1b[2J@all"]


def render(kind, event, name, count=2, *more):
    done = programs.run(programs.BUILD / "helpers" / "notice", kind, event, name, str(count), *more)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.encode()) <= 1 << 20
    return json.loads(done.stdout)


def views(event, name, count=2):
    message = render("slack", event, name, count)
    for chat in Slack, Mattermost:
        chat.examine(message)
        yield chat.shows(message)


def test_a_finding_gives_cause_commit_wait_advice_and_links():
    for shown in views("finding", "test:unit"):
        lines = shown.text.replace("\u200b", "").splitlines()
        assert lines[:3] == [
            "🔴 *Cache misses* in `test:unit`, `test:unit`: 2h 10m of added wait so far",
            "`test:unit` got slower.", 'Commit 0123456 is by test:unit.']
        assert lines[4] == '*What to do:* See "test:unit" and `test:unit`'
        assert shown.links == [
            ("Details",
             "https://pages.example.com/finding?id=f1&repo=test%3Aunit&server=ci.example.com"),
            ("Commit", "https://ci.example.com/test:unit"),
            ("Pipeline", "https://ci.example.com/pipelines/1?a=1&b=2"),
            ("Trace", "https://traces.example.com/" + "7".zfill(32))]


@pytest.mark.parametrize("event, count, parts", [
    ("resolved", 1, ["*Resolved: Cache misses* in `a`, `a`, after 2h 10m of added wait",
                     "It ended on 1970-01-02."]),
    ("late", 1, ["*A job is late* in `a`", "on `a` has been queued for 25m 00s; 10s is usual."]),
    ("late", 200, ["*200 jobs are late* in 200 projects", "the runners of class `a`"]),
    ("digest", 7, ["1,200 pipelines in 3 projects", "The median wait for a push was 8m 00s",
                   "and 2 more",
                   "Make `a` twice as fast in `a`, `a`: 1m 20s less for each push"]),
])
def test_the_other_events(event, count, parts):
    for shown in views(event, "a", count):
        assert [part for part in parts if part not in shown.text] == []


def test_a_wait_that_outages_made_usual_is_not_compared_with_the_usual():
    text = Slack.shows(render("slack", "late", "a", 1, "4000")).text
    assert "queued for 25m 00s, and no runner of its class is working." in text


@pytest.mark.parametrize("event", EVENTS)
def test_names_stay_text(event):
    harmless = list(views(event, "a"))
    for name in [tick + name for name in NAMES for tick in ["", "`", "a`` `"]]:
        for shown, usual in zip(views(event, name), harmless):
            assert shown.mentions == [], name
            assert all(label in LABELS and urlsplit(url).netloc in HOSTS
                       for label, url in shown.links), name
            assert shown.styled == usual.styled, name
            assert shown.text.count("\n") == usual.text.count("\n"), name
            assert not {"\u202e", "\x1b", "\r"} & set(shown.text), name


@pytest.mark.parametrize("chat", [Slack, Mattermost])
def test_the_mocks_see_what_is_not_escaped(chat):
    shown = chat.shows({"text": "<!channel> <https://a.example|a> https://b.example *b*"})
    assert (len(shown.mentions), len(shown.links), shown.styled) == (1, 2, ["b"])


@pytest.mark.parametrize("event", EVENTS)
def test_long_names_are_cut_between_characters(event):
    for name in ["x" * 2048, "&" * 2048, "@`" * 1024, "\x01" * 2048,
                 *("x" * shift + "🙂" * 500 for shift in range(4))]:
        for shown in views(event, name, 300):
            assert "…" in shown.text and "\ufffd" not in shown.text
            assert all(line.count("`") % 2 == 0 for line in shown.text.splitlines())
            assert shown.links and shown.mentions == []


def test_a_webhook_gets_names_as_they_are():
    name = " ".join(NAMES)
    finding = render("webhook", "resolved", name)["finding"]
    assert finding["jobs"] == finding["tests"] == [name] * 2
    late = render("webhook", "late", name, 200)
    assert (late["job"]["job"], late["job"]["state"], late["late_jobs"]) == (name, "queued", 200)


def test_a_body_too_large_loses_the_ends_of_its_lists():
    report = render("webhook", "digest", "x" * 255, 400)["report"]
    assert len(report["findings"]) > 10
    assert len(report["findings"]) + report["findings_left_out"] == 400
    assert 100 < len(render("webhook", "finding", "x" * 255, 10000)["finding"]["jobs"]) < 10000
