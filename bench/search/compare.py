"""Reads the output of BenchmarkSearch, and prints it beside the same searches by others."""

import re
import subprocess
import sys
import time

from deepagents.backends import filesystem

ROOT = sys.argv[1]
RIPGREP = {
    "word": ["ErrShortWrite"],
    "regexp": [r"^func \(\w+ \*\w+\) ReadFrom\("],
    "nocase": ["-i", "errshortwrite"],
    "noword": ["[A-Z]{12}[0-9]{6}[a-z]"],
    "glob": ["--files", "-g", "**/*_linux.go"],
}


def ripgrep(args):
    done = subprocess.run(["rg", "--hidden", "-n", *args, ROOT], capture_output=True, check=False)
    return done.stdout.count(b"\n")


class WithoutRipgrep(filesystem.FilesystemBackend):
    def _ripgrep_search(self, *args, **kwargs):
        return None, False


def timed(search, times):
    began = time.perf_counter()
    for _ in range(times):
        results = search()
    return (time.perf_counter() - began) / times * 1000, results


def main():
    ours = re.findall(r"Search/(\w+)\S*\s+\d+\s+(\d+) ns/op\s+([\d.]+) results", sys.stdin.read())
    usual, alone = filesystem.FilesystemBackend(ROOT), WithoutRipgrep(ROOT)
    # Its grep takes only literal text, and runs ripgrep if that is installed.
    deepagents = {
        "word": {
            "deepagents with ripgrep": lambda: len(usual.grep("ErrShortWrite").matches),
            "deepagents alone": lambda: len(alone.grep("ErrShortWrite").matches),
        },
        "glob": {"deepagents": lambda: len(usual.glob("**/*_linux.go").matches)},
    }
    for name, nanoseconds, results in ours:
        mine = int(nanoseconds) / 1e6
        print(f"{name}: Gyre {mine:.0f} ms, {float(results):.0f} results")
        peers = {"ripgrep": lambda: ripgrep(RIPGREP[name]), **deepagents.get(name, {})}
        for peer, search in peers.items():
            theirs, results = timed(search, 3)
            print(f"  {peer} {theirs:.0f} ms, {results} results; Gyre takes {mine / theirs:.2f} of that")


main()
