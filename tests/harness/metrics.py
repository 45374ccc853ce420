"""Reads the daemon's Prometheus endpoint."""

import http.client
import re
from contextlib import closing

from .wait import TIMEOUT, wait_until

EXPORTER = {"prometheus": {"endpoint": "127.0.0.1:0"}}
OPEN_METRICS = {"Accept": "application/openmetrics-text;version=1.0.0,text/plain;q=0.5"}

_LABEL = r'(\w+)="((?:[^"\\\n]|\\[\\"n])*)"'
_SAMPLE = re.compile(rf'(?P<name>\w+)(?P<labels>{{(?:{_LABEL},?)*}})? (?P<value>\S+)'
                     r'(?: # {trace_id="(?P<trace>[0-9a-f]{32})"} \S+ \S+)?')


def _unescape(value):
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)


class Exposition:
    def __init__(self, text):
        self.text, self.samples = text, []
        for line in text.split("\n")[:-1]:
            if not line.startswith("#"):
                sample = _SAMPLE.fullmatch(line)
                assert sample, line
                labels = {name: _unescape(value) if "\\" in value else value
                          for name, value in re.findall(_LABEL, sample["labels"] or "")}
                self.samples.append(
                    (sample["name"], labels, float(sample["value"]), sample["trace"]))

    def where(self, name, **wanted):
        return [sample for sample in self.samples
                if sample[0] == name and wanted.items() <= sample[1].items()]

    def total(self, name, **wanted):
        return sum(value for _, _, value, _ in self.where(name, **wanted))

    def values(self, name, label):
        return {labels[label] for _, labels, _, _ in self.where(name)}


def port_of(daemon):
    return int(re.findall(r"metrics on http://\S+:(\d+)/metrics", daemon.log)[-1])


def request(daemon, method="GET", path="/metrics", headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port_of(daemon), TIMEOUT)) as client:
        client.request(method, path, headers=headers or {})
        response = client.getresponse()
        return response.status, response.read().decode()


def scrape(daemon, headers=None):
    def answer():
        status, text = request(daemon, headers=headers)
        return status == 200 and Exposition(text)

    return wait_until(answer, "the metrics")


def wait_for(daemon, value, name, **wanted):
    """Scrape until the matching series add up to `value`."""
    def reached():
        found = scrape(daemon)
        return found.total(name, **wanted) == value and found

    return wait_until(reached, lambda: f"{name} to be {value}:\n{scrape(daemon).text}")
