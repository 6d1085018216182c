"""Every crate that is built into urlward has a licence that docs/architecture.md allows."""

import re
import subprocess

from conftest import TESTS

PERMISSIVE = {"MIT", "Apache-2.0", "ISC", "BSD-2-Clause", "BSD-3-Clause", "Zlib", "Unicode-3.0"}
UNDER_MPL = {"cssparser", "cssparser-macros", "dtoa-short", "selectors"}


def test_all_are_permissive_but_for_the_css_parser():
    command = ["cargo", "tree", "--locked", "--workspace", "-e", "normal", "--prefix", "none", "-f", "{l}|{p}"]
    crates = [line.split("|") for line in subprocess.check_output(command, cwd=TESTS, text=True).splitlines() if line]

    def is_permissive(licence):
        return all(PERMISSIVE & set(re.findall(r"[\w.-]+", choice)) for choice in licence.split(" AND "))

    others = {(crate.split()[0], licence) for licence, crate in crates if not is_permissive(licence)}
    assert others == {(name, "MPL-2.0") for name in UNDER_MPL}
