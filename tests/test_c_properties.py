"""gcc is the reference for what maest assumes of C."""

import json
import shutil
import subprocess
import time
from random import Random

import pytest

from maest.analysis.c_symbolic import Evaluation
from maest.languages.c.integers import integer_code
from maest.languages.c.program import Program
from maest.languages.c.sources import Project
from maest.worker.foreign.writing import string

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

TYPES = "int", "unsigned", "signed char", "unsigned short", "long", "unsigned long"
OPERATORS = ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "<", "<=", "==", "&&", "||"]


def printed(folder, code):
    (folder / "main.c").write_text("#include <stdio.h>\n" + code)
    flags = "-w", "-trigraphs", "-fsanitize=undefined", "-fno-sanitize-recover=all"
    subprocess.run(["gcc", *flags, "main.c"], cwd=folder, check=True)
    return subprocess.run("./a.out", cwd=folder, capture_output=True, check=True).stdout


def test_a_written_string_has_its_bytes(tmp_path):
    rng = Random(1)
    alphabet = [*map(chr, range(256)), *'??/\\"07' * 20]
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(90))) for _ in range(300)]
    calls = "".join(f"fwrite({string(text)}, 1, {len(text)}, stdout);\n" for text in texts)
    assert printed(tmp_path, f"int main() {{ {calls} }}") == "".join(texts).encode("latin-1")


def test_each_path_gives_what_the_compiled_code_does(tmp_path):
    rng = Random(2)

    def term(depth):
        if not depth:
            return rng.choice(["a", "b", "a", "b", "3", "-2", "200u"])
        return f"({term(depth - 1)} {rng.choice(OPERATORS)} {term(depth - 1)})"

    code = "".join(
        f"long f{n}({rng.choice(TYPES)} a, {rng.choice(TYPES)} b) {{"
        f" a {rng.choice(OPERATORS[:10])}= b; if ({term(1)}) return {term(2)}; return b--; }}\n"
        for n in range(25)
    )
    (tmp_path / "f.c").write_text(code)
    calls, expected = [], []
    for found in Program(Project(tmp_path, ["f.c"], [], tmp_path), tmp_path).definitions:
        tree = json.loads(json.dumps(integer_code(found)))
        evaluation = Evaluation(tree, {}, time.process_time() + 60)
        for end in evaluation.paths:
            if (arguments := evaluation.arguments(end.state.facts)) is not None:
                calls.append(f'printf("%ld ", {found.name}({arguments}));')
                result = evaluation.solver.model().eval(end.value.term, model_completion=True)
                expected.append(result.as_signed_long())
    said = printed(tmp_path, f"{code} int main() {{ {''.join(calls)} }}")
    assert len(expected) > 15
    assert list(map(int, said.split())) == expected
