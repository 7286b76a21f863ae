"""C with no harness: `python bench/c_code.py triangle|libraries|speed|seeded`.

Coverage is gcov's count of branches taken, by the written tests or by libFuzzer's corpus.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import maest

HERE = Path(__file__).resolve().parent
LIBRARIES = {"jsmn": Path("/usr/include/jsmn.h")} | {
    name: Path(f"/usr/include/stb/{name}.h")
    for name in ("stb_c_lexer", "stb_rect_pack", "stb_image_write", "stb_image")
}
# Each input has a process, so that one that crashes loses only its own counts.
REPLAY = """
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int LLVMFuzzerTestOneInput(const unsigned char *, size_t);
int main(int count, char **names) {
    static unsigned char data[1 << 20];
    for (int at = 1; at < count; wait(0), at++)
        if (!fork()) {
            alarm(20);
            LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, fopen(names[at], "rb")));
            exit(0);
        }
}
"""
SMALL = {
    "numbers": "int f(int a, int b) { return a == 7 && b * 0 == 1 ? 1 : a > b; }",
    "a string": "int f(const char *s) { int n = 0; while (*s) n += *s++ == ' '; "
    " return n < 0 ? 0 : n; }",
    "an array": "int f(const int *xs, int n) { int m = 0; while (n--) if (xs[n] > m) m = xs[n]; "
    " return m < 0 ? 0 : m; }",
}


def run(*words, cwd):
    return subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, errors="replace")


def branches(folder, name):
    """Those of this file that were taken, and all of them."""
    taken, total = set(), set()
    for counts in folder.rglob("*.gcda"):
        for file in json.loads(run("gcov", "-b", "-j", "-t", counts, cwd=folder).stdout)["files"]:
            for line in file["lines"] if Path(file["file"]).name == name else ():
                for at, branch in enumerate(line["branches"]):
                    total.add(key := (line["line_number"], at))
                    taken.update([key] * bool(branch["count"]))
    return len(taken), len(total)


def tested(folder, name, **options):
    """The report, with the coverage of the written tests, which must pass."""
    report = maest.test(name, root=folder, **options)
    if report.undone or report.problems:
        sys.exit(f"{name}: {report.undone or report.problems}")
    [file] = [file for file in report.files if not file.reproducers]
    build, _, program = file.command.partition(" && ")
    run(*shlex.split(build), "--coverage", cwd=folder).check_returncode()
    run(program, cwd=folder).check_returncode()
    return report, branches(folder, name)


def fuzzed(folder, library, seconds):
    harness, corpus = HERE / "c" / "harnesses" / f"{library}.c", folder / "corpus"
    corpus.mkdir()
    run(
        "clang", "-O1", "-g", "-fsanitize=fuzzer,address", harness, "-lm", "-o", "fuzz", cwd=folder
    ).check_returncode()
    # It stops at a crash, and is started again on what it has found.
    deadline = time.monotonic() + seconds
    while (left := round(deadline - time.monotonic())) > 0:
        run("./fuzz", corpus, f"-max_total_time={left}", "-timeout=2", cwd=folder)
    (folder / "replay.c").write_text(REPLAY)
    run(
        "gcc", "--coverage", harness, "replay.c", "-lm", "-o", "replay", cwd=folder
    ).check_returncode()
    run("./replay", *corpus.iterdir(), cwd=folder)
    return branches(folder, f"{library}.h")


def triangle(folder, _):
    for name in ("triangle.c", "triangle_wrong.c"):
        shutil.copytree(HERE.parent / "examples" / "c", own := folder / name)
        report, (taken, total) = tested(own, name, spec="triangle_spec.py")
        print(
            f"{name}: {taken} of {total} branches, {len(report.faults)} faults,"
            f" {report.seconds:.1f} s"
        )


def libraries(folder, options):
    for library in options.only or LIBRARIES:
        (own := folder / library).mkdir()
        (other := folder / f"{library}-fuzzed").mkdir()
        shutil.copy(LIBRARIES[library], own)
        report, (taken, total) = tested(own, f"{library}.h", budget=options.seconds, jobs=1)
        line = f"{library}: maest {taken} of {total} in {report.seconds:.0f} s"
        if not options.alone:
            peer, _ = fuzzed(other, library, options.seconds)
            line += f", libFuzzer {peer}: {taken / peer:.0%}"
        print(f"{line}; {len(report.faults)} faults", flush=True)
        for fault in report.faults:
            print(f"    {fault.line} {fault.headline}: {' '.join(fault.call.split())[-250:]}")


def speed(folder, _):
    for at, (name, code) in enumerate(SMALL.items()):
        (folder / f"small{at}.c").write_text(code)
        report = maest.test(f"small{at}.c", root=folder, budget=3, jobs=1)
        cases, seconds = (
            sum(getattr(t, key) for t in report.testers if t.name != "path")
            for key in ("cases", "seconds")
        )
        print(
            f"{name}: {cases:,} calls, {cases / seconds:,.0f} a second of search;"
            f" {report.seconds:.1f} s in all"
        )


def seeded(folder, options):
    """A fault is found if a run with it reports one that the run without it does not."""
    found = total = 0
    for file in sorted((HERE / "c" / "seeded").glob("*.c")):
        numbers = [
            int(line.split()[-1]) for line in file.read_text().splitlines() if "#if FAULT" in line
        ]
        alarms = set()
        for number in [
            0,
            *dict.fromkeys(n for n in numbers if not options.only or str(n) in options.only),
        ]:
            (own := folder / f"{file.stem}{number}").mkdir()
            shutil.copy(file, own)
            report = maest.test(
                file.name, root=own, cflags=f"-DFAULT={number}", budget=options.budget, jobs=1
            )
            places = {(fault.unit, fault.line) for fault in report.faults}
            if number:
                found, total = found + bool(places - alarms), total + 1
            else:
                alarms = places
            if report.undone or (places if not number else not places - alarms):
                print(
                    f"{file.name} {number}: {'missed' if number else 'false alarms'}",
                    *report.undone,
                    flush=True,
                )
                for fault in report.worth_a_look if number else report.faults:
                    print(f"    {fault.line} {fault.headline}: {fault.call!r} {fault.evidence}")
    print(f"found {found} of {total}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["triangle", "libraries", "speed", "seeded"])
    parser.add_argument("--only", nargs="+", help="libraries, or numbers of faults")
    parser.add_argument("--seconds", type=int, default=30, help="for each tool on each library")
    parser.add_argument("--budget", type=float, default=3, help="for each seeded fault")
    parser.add_argument("--alone", action="store_true", help="without libFuzzer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        globals()[options.part](Path(scratch), options)
