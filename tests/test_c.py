import json
import shutil
import subprocess
import sys

import pytest
from conftest import REPOSITORY

from maest.languages.c.program import Program
from maest.languages.c.sources import Project, has_compiler

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


def shell(project, command):
    return subprocess.run(
        command, shell=True, cwd=project.root, capture_output=True, text=True, errors="replace"
    )


def assert_green(project, outcome):
    files = [file for file in outcome.report["files"] if not file["reproducers"]]
    assert files
    for file in files:
        done = shell(project, file["command"])
        assert done.returncode == 0, done.stdout + done.stderr
        assert done.stdout.count("passed") == file["tests"]


def faults(outcome):
    return {
        (fault["unit"].partition(".")[2], fault["oracle"]) for fault in outcome.report["faults"]
    }


@pytest.fixture
def triangle(project):
    shutil.copytree(REPOSITORY / "examples" / "c", project.root, dirs_exist_ok=True)
    return project


def test_the_triangle_is_covered_and_verified(triangle):
    outcome = triangle.test("triangle.c", "--spec", "triangle_spec.py", budget=3)
    assert (outcome.status, outcome.report["coverage"]) == (0, {"covered": 24, "branches": 24})
    assert outcome.report["files"][0]["verified"] == outcome.report["files"][0]["tests"]
    assert_green(triangle, outcome)


def test_the_planted_faults_are_found_each_at_its_own_unit(triangle):
    outcome = triangle.test("triangle_wrong.c", "--spec", "triangle_spec.py", budget=3)
    assert faults(outcome) == {
        ("is_triangle", "specification"),
        ("is_triangle", "undefined_behaviour"),
        ("classify", "specification"),
    }
    assert "with a stub for triangle_wrong.is_triangle" in outcome.out


def test_another_version_and_a_table_are_oracles(triangle):
    triangle.write("old/triangle_wrong.c", (triangle.root / "triangle.c").read_text())
    assert ("is_triangle", "differential") in faults(
        triangle.test("triangle_wrong.c", "--against", "old")
    )
    triangle.write("classify.csv", "A;B;C;Result\n3;3;3;equilateral\n\n3;4;3;ISOSCELES\n")
    outcome = triangle.test("triangle_wrong.c:classify", "--spec", "classify.csv")
    assert "classify(3, 4, 3);" in [fault["call"] for fault in outcome.report["faults"]]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_kind_of_fault_has_a_reproducer_that_fails(project, compiler):
    if shell(
        project, f"echo 'int main(){{}}' | {compiler} -xc -fsanitize=address - -o probe"
    ).returncode:
        pytest.skip(f"needs {compiler} with its sanitizers")
    source = """
        #include <assert.h>
        #include <stdlib.h>
        #include <string.h>
        int last(const int *xs, int n) { return n > 0 ? xs[n] : 0; }
        int magic(const char *s) { return strncmp(s, "key:", 4) ? 0 : 1 / (s[4] - 'q'); }
        int spin(int n) { while (n == 7) {} return 0; }
        int even(unsigned char n) { int half = n / 2; assert(half * 2 == n); return half; }
        int leak(int n) { char *p = malloc(4); if (n == 5) return 1; free(p); return 0; }
        typedef struct { int *items, size; } stack;
        stack *stack_new(void) { stack *s = calloc(1, sizeof *s); s->items = malloc(12); return s; }
        void stack_push(stack *s, int value) { if (s->size <= 3) s->items[s->size++] = value; }
        void stack_free(stack *s) { free(s->items); free(s); }
    """
    project.write("bad.c", source)
    outcome = project.test("bad.c", budget=5, CC=compiler)
    assert faults(outcome) == {
        ("last", "memory"),
        ("magic", "undefined_behaviour"),
        ("spin", "termination"),
        ("even", "assertion"),
        ("leak", "memory"),
        ("stack_push", "memory"),
    }
    [magic] = [fault for fault in outcome.report["faults"] if fault["unit"] == "bad.magic"]
    assert (magic["call"], magic["line"]) == ('magic("key:q");', 5)
    [file] = [file for file in outcome.report["files"] if file["reproducers"]]
    assert "6 failed" in shell(project, file["command"]).stdout


def test_valid_arguments_raise_no_false_alarm_in_a_project(project):
    project.write(
        "inc/shapes.h", "typedef struct { int x, y; } point;\nint half(int);\nint sensor(void);\n"
    )
    project.write("lib/half.c", '#include "shapes.h"\nint half(int n) { return n / DIVISOR; }\n')
    source = """
        #include <assert.h>
        #include <stdio.h>
        #include <string.h>
        #include "shapes.h"
        point mirrored(point p) { return (point){half(p.y), half(p.x)}; }
        /* The divisor must be positive. */
        int ratio(int a, int divisor) { return a / divisor; }
        int first(const int *xs, size_t n) { assert(n > 0); return xs[0]; }
        void shout(char *out, size_t size, const char *text) { snprintf(out, size, "%s!", text); }
        void split(unsigned n, unsigned *tens, unsigned *ones) { *tens = n / 10; *ones = n % 10; }
        int is_hot(void) { if (sensor() > 50) return 1; return 0; }
        int lines(FILE *file) { int n = 0; while (fgetc(file) != EOF) n++; return n; }
        long where(const char *text) { return (long)text; }
        static int *table;
        void table_init(void) { static int slots[4]; table = slots; }
        int table_get(unsigned at) { return table[at % 4]; }
        size_t total(char **ws, int n) { size_t t = 0; while (n--) t += strlen(ws[n]); return t; }
        int corner(int h, int w, int m[h][w]) { return m[h - 1][w - 1]; }
        typedef struct { int is_text; union { int n; char *s; } u; } cell;
        size_t width(const cell *c) { return strlen(c->u.s); }
        char *getenv(const char *);
        const char *search_path(void) { return getenv("PATH"); }
        int main(void) { return 0; }
    """
    project.write("lib/shapes.c", source)
    command = "cc -Iinc -DDIVISOR=2 -c lib/{}.c"
    entries = [
        {"directory": str(project.root), "file": f"lib/{name}.c", "command": command.format(name)}
        for name in ("half", "shapes")
    ]
    project.write("compile_commands.json", json.dumps(entries))
    outcome = project.test(budget=4)
    assert outcome.status == 0, outcome.out
    coverage = outcome.report["coverage"]
    assert coverage["covered"] == coverage["branches"]
    assert "search_path" not in (project.root / ".maest/tests/test_shapes_maest.c").read_text()
    assert_green(project, outcome)


def test_a_string_with_a_header_before_it_is_made_and_freed_by_its_own_functions(project):
    source = """
        #include <assert.h>
        #include <stdlib.h>
        typedef char *str;
        static struct { void *(*mallocFn)(size_t); void (*freeFn)(void *); } with = {malloc, free};
        static void *my_malloc(size_t size) { return with.mallocFn(size); }
        str strmake(void) { char *p = my_malloc(2); p[0] = p[1] = 0; return p + 1; }
        void strdrop(str s) { with.freeFn(s - 1); }
        int strsize(const str s) { return s[-1]; }
        str strclear(str s) { strdrop(s); return strmake(); }
        str strreset(str s) { s = strclear(s); if (!s) abort(); return s; }
        void strshrink(str s, int by) { int size = strsize(s); assert(by <= size); }
        int strtotal(str *all, int n) { return n > 0 ? strsize(all[0]) : 0; }
    """
    project.write("str.c", source)
    outcome = project.test("str.c", budget=2)
    assert (outcome.status, outcome.verdicts["str.strsize"]) == (0, "passed"), outcome.out
    assert [found["unit"] for found in outcome.report["worth_a_look"]] == ["str.strshrink"]
    assert_green(project, outcome)


def test_a_file_that_cannot_be_read_does_not_stop_the_others(tmp_path):
    (tmp_path / "a.c").symlink_to("gone.c")
    (tmp_path / "b.c").write_text("int g(void);\nint f(void) { return g(); }")
    program = Program(Project(tmp_path, [], [], tmp_path), tmp_path)
    assert program.problems == [(str(tmp_path / "a.c"), "it cannot be read")]
    assert [found.name for found in program.definitions] == ["f"]


def test_the_functions_in_a_librarys_headers_are_no_targets(project, tmp_path):
    (tmp_path / "far.h").write_text("static inline int far(int n) { return n; }")
    project.write("inc/near.h", "static inline int near(int n) { return n; }")
    file = project.write("a.c", '#include "far.h"\n#include "near.h"\nint f(void) { return 1; }')
    program = Program(Project(file.parent, ["a.c"], [f"-I{tmp_path}"], file.parent), tmp_path)
    assert [found.name for found in program.definitions if found.is_chosen] == ["near", "f"]


def test_generated_code_is_placed_in_its_own_file_whatever_its_line_directives_say(project):
    project.write("src/limit.h", "#define LIMIT 7")
    source = '#include "limit.h"\n#line 90 "gone.y"\nint f(int n) { return 1 / (n == LIMIT); }'
    file = project.write("src/a.c", source)
    [fault] = project.test("src/a.c", budget=1).report["faults"]
    assert (fault["unit"], fault["file"], fault["line"]) == ("a.f", str(file), 3)


def test_the_other_version_is_built_with_the_present_flags(project):
    for folder, limit in (("", 9), ("old/", 8)):
        project.write(f"{folder}hdrs/limit.h", f"#define LIMIT {limit}\n")
        source = b'/* caf\xe9 */\n#include "limit.h"\nint f(int n) { return n > LIMIT; }'
        project.write(f"{folder}a.c").write_bytes(source)
    entry = {"directory": str(project.root), "file": "a.c", "command": "cc -Ihdrs -c a.c"}
    project.write("compile_commands.json", json.dumps([entry]))
    outcome = project.test("a.c", "--against", "old", "--html", "report.html")
    assert [fault["call"] for fault in outcome.report["faults"]] == ["f(9);"]


def test_calls_are_confined(project):
    precious = project.write("precious.txt", "mine")
    source = f"""
        #include <stdio.h>
        #include <stdlib.h>
        int wipe(void) {{ return remove("{precious}"); }}
        int empty(void) {{ return fopen("{precious}", "w") != NULL; }}
        int log_it(void) {{ return fclose(fopen("precious.txt", "w")); }}
        int start(void) {{ return system("true"); }}
    """
    project.write("wild.c", source)
    outcome = project.test("wild.c")
    assert [name for name, verdict in outcome.verdicts.items() if verdict != "blocked"] == [
        "wild.log_it"
    ]
    assert_green(project, outcome)
    assert precious.read_text() == "mine"


@pytest.mark.parametrize(
    ("source", "variables", "message"),
    [
        ('#include "gone.h"\nint f(void) { return 1; }', {}, "includes gone.h, which is not found"),
        ("static PyObject *\nf(void) { return 0; }", {}, "test a.c: it is a Python extension"),
        ("int f(void) { return 1 }", {}, "does not compile"),
        ("int f(void) { return 1; }", {"CC": "no-such-cc"}, "no-such-cc"),
    ],
)
def test_what_cannot_be_built_is_explained(project, source, variables, message):
    project.write("a.c", source)
    outcome = project.test("a.c", **variables)
    assert outcome.status == 2
    assert message in outcome.out + outcome.err


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_full_temporary_folder_is_not_blamed_on_the_code(project):
    project.write("a.c", "int f(void) { return 1; }")
    small = "bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", project.temporary
    outcome = project.test("a.c", command=[*small, sys.executable, "-m", "maest"])
    assert (outcome.status, "No space left" in outcome.err + outcome.out) == (3, True)


def test_a_machine_whose_cc_names_no_program_has_no_compiler(monkeypatch):
    monkeypatch.setenv("CC", "")
    assert has_compiler()
    monkeypatch.setenv("CC", "no-such-cc")
    assert not has_compiler()


def test_analysis_knows_the_rules_of_c(project):
    source = """
        #include <stdlib.h>
        int middle(int a, int b) { return (a + b) / 2; }
        unsigned wraps(unsigned a) { return a + 1 < a ? 1 : 0; }
        void twice(void) { char *p = malloc(1); free(p); free(p); }
    """
    project.write("a.c", source)
    outcome = project.maest("analyze", "a.c", "--paths", "--json", "report.json")
    assert [(a["kind"], a["line"]) for a in outcome.report["anomalies"]] == [("double_free", 4)]
    paths = {e["unit"]: [p["outputs"] for p in e["paths"]] for e in outcome.report["evaluations"]}
    assert {"undefined:": "a + b overflows"} in paths["a.middle"]
    assert paths["a.wraps"] == [{"return": "1"}, {"return": "0"}]


def test_the_path_tester_alone_solves_for_a_fault(project):
    project.write("a.c", "int f(unsigned a) { return 10 / (a * 7919u - 1234567u); }")
    [fault] = project.test("a.c", "--methods", "path", budget=8).report["faults"]
    assert int(fault["call"][2:-2].rstrip("u")) * 7919 % 2**32 == 1234567
