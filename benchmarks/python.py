"""Cleaning a 1 MB result in Python, beside json.dumps and json.loads of it, with the real store on."""

import json
import statistics
import tempfile

import urlward
from clients import timed
from results import result


def main():
    for shape in ["structured", "text"]:
        for fresh in ["same", "new"]:
            template, runs = json.dumps(result(10**6, shape, 3)), []
            with tempfile.TemporaryDirectory() as home:
                chat = urlward.Guard(home=home).conversation("ann", "c1")
                for count in range(60):
                    value = json.loads(template.replace("@@@@@@@@", f"{count if fresh == 'new' else 0:08}"))
                    runs.append((timed(chat.result, "list_docs", value), timed(through_json, value)))
            ours, theirs = (statistics.median(times) for times in zip(*runs[5:], strict=True))
            print(f"Python, 1 MB {shape:<11}{fresh:<5} URLs  result {ours:.2f} ms  dumps and loads {theirs:.2f} ms")


def through_json(value):
    json.loads(json.dumps(value))


if __name__ == "__main__":
    main()
