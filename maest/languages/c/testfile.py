"""A plain C file of tests. It includes the source, so that static functions can be called."""

from __future__ import annotations

import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...ontology.program import Recipe
from .sources import SANITIZERS

_HEADERS = "limits", "math", "stdio", "stdlib", "string", "sys/wait", "unistd"
_CHECK = """\
#undef CHECK
#define CHECK(condition) \\
    if (!(condition)) printf("%s:%d: not so: %s\\n", __FILE__, __LINE__, #condition), exit(1)
"""
_HELPERS = {
    "CALLBACK": "#undef CALLBACK\n"
    "#define CALLBACK(type, name, value) static type name() { return value; }\n",
    "near": """\
static int near(double a, double b) {
    return a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= 1e-5 * fabs(b) + 1e-9;
}
""",
    "copy_of": """\
static void *copy_of(const void *data, size_t size) { return memcpy(malloc(size), data, size); }
""",
    "file_with": """\
static char *file_with(const char *data, size_t size) {
    FILE *file = fopen("input", "wb");
    fwrite(data, 1, size, file), fclose(file);
    return "input";
}
""",
}
_MAIN = """\
/* Each test has a process of its own, and so starts from the same variables. */
static int test_fails(void (*test)(void), const char *name, const char *only) {
    int status = 0;
    if (only && strcmp(only, name) != 0) return 0;
    fflush(stdout);
    if (fork() == 0) alarm(5), test(), exit(0);
    wait(&status);
    printf("%s %s\\n", status ? "FAILED" : "passed", name);
    return status != 0;
}

#define RUN_TEST(test) (failed += test_fails(test, #test, argc > 1 ? argv[1] : NULL))

int main(int argc, char **argv) {
    int failed = 0;
    char folder[] = "maest-XXXXXX"; /* For any file that the code writes. */
    if (chdir(getenv("TMPDIR") ?: "/tmp") || !mkdtemp(folder) || chdir(folder)) return 2;
RUNS
    remove("input"), chdir(".."), rmdir(folder);
    printf("%d failed\\n", failed);
    return failed != 0;
}
"""


def names_for(functions: Sequence[str]) -> list[str]:
    counts, names = Counter[str](), []
    for function in functions:
        counts[function] += 1
        names.append(f"test_{function}__{counts[function]}")
    return names


def build_words(recipe: Recipe, file: Path, sanitized: bool) -> list[str]:
    """What follows the compiler's name."""
    words = ["-w", *("-g", *SANITIZERS) * sanitized, *recipe.flags]
    words += ["-Dmain=tested_main", "-Wl,--allow-multiple-definition"] * bool(recipe.others)
    return [*words, str(file), *recipe.others, *recipe.libraries, "-o", str(file.with_suffix(""))]


def command_for(recipe: Recipe, file: Path, root: Path, sanitized: bool) -> str:
    """As it is typed in `root`."""
    words = [
        re.sub(
            rf"^(-[IL])?{re.escape(str(root))}(/|$)",
            lambda m: (m[1] or "") + "." * (not m[2]),
            word,
        )
        for word in build_words(recipe, file, sanitized)
    ]
    program = words[-1] if "/" in words[-1] else f"./{words[-1]}"
    return f"{shlex.join([recipe.compiler, *words])} && {shlex.quote(program)}"


def file_text(
    recipe: Recipe, file: Path, root: Path, tests: dict[str, Sequence[str]], sanitized: bool
) -> str:
    source = Path(recipe.includes)
    included = os.path.relpath(source, file.parent) if source.is_relative_to(root) else str(source)
    lines = [line for body in tests.values() for line in body]
    callbacks = dict.fromkeys(line[:-1] + "\n" for line in lines if line.startswith("CALLBACK("))
    code = "\n".join(lines)
    command = " ".join(command_for(recipe, file, root, sanitized).splitlines()).replace(
        "*/", "*''/"
    )
    parts = [
        f"/* To build and run these, in the project's folder:\n *\n *   {command}\n */\n",
        "#ifndef _DEFAULT_SOURCE\n#define _DEFAULT_SOURCE\n#endif\n#undef NDEBUG\n"
        f'#undef main\n#define main tested_main\n#include "{included}"\n#undef main\n',
        "".join(f"#include <{header}.h>\n" for header in _HEADERS),
        *[f"/* Stubs, for what the program does not define. */\n{recipe.stubs}"]
        * bool(recipe.stubs),
        _CHECK,
        *(text for name, text in _HELPERS.items() if re.search(rf"\b{name}\(", code)),
        "".join(callbacks),
    ]
    for name, body in tests.items():
        own = "\n".join(line for line in body if not line.startswith("CALLBACK("))
        parts.append(f"static void {name}(void) {{\n    " + own.replace("\n", "\n    ") + "\n}\n")
    parts.append(_MAIN.replace("RUNS", "\n".join(f"    RUN_TEST({name});" for name in tests)))
    return "\n".join(filter(None, parts))
