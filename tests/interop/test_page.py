"""The report's page in Chromium."""

import html
import json
import re
import subprocess

import pytest

from harness.seeded import History

MARKUP = "<img src=x onerror=\"document.title='owned'\"></td><script>alert(1)</script>"

# The page allows no script, so a frame around it does the measuring.
FRAME = """<iframe src="report.html" width="{width}" height="900" onload="
  const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
  const style = page.defaultView.getComputedStyle(page.body);
  document.querySelector('pre').textContent = JSON.stringify({{
    title: page.title, text: page.body.innerText, foreign: all('img, script, link').length,
    widths: all('.chart .course').map(path => path.getBoundingClientRect().width),
    marks: all('.finding .mark').map(mark => mark.innerText),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    colours: [style.color, style.backgroundColor]}})"></iframe><pre></pre>"""


@pytest.mark.parametrize("width, dark", [(1200, False), (360, True)])
def test_page(daemon, tmp_path, width, dark):
    history = History(1, "acme/<b>shop")
    job, at = history.jobs[1], history.middle()
    job.name = MARKUP
    history.write(daemon.state_dir / "ledger.db",
                  lambda n, _: setattr(job, "slowdown", 2 if n >= at else 1))
    (tmp_path / "report.html").write_text(daemon.ctl("report", "--since", "99d", "--html").stdout)
    (tmp_path / "frame.html").write_text(FRAME.format(width=width))
    done = subprocess.run([
        "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
        "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files", f"--user-data-dir={tmp_path}/profile",
        f"--blink-settings=preferredColorScheme={int(not dark)}", "--dump-dom",
        (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=120)
    seen = json.loads(html.unescape(re.search(r"<pre>(.+)</pre>", done.stdout, re.S)[1]))

    assert f"Duration of {MARKUP} rose" in seen["text"] and "acme/<b>shop" in seen["text"]
    assert (seen["title"], seen["foreign"], seen["overflow"]) == ("CI report", 0, 0)
    assert len(seen["widths"]) >= 6 and min(seen["widths"]) > 150
    assert seen["marks"] == [history.shas[at][:7]]
    ink, paper = (int(re.search(r"\d+", colour)[0]) for colour in seen["colours"])
    assert ink - paper > 150 if dark else paper - ink > 150
