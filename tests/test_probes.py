import textwrap

from hypothesis import given
from hypothesis import strategies as st

from maest.worker.program.probes import Probes
from maest.worker.program.units import Source

conditions = st.recursive(
    st.sampled_from(["a", "b", "c", "a < b", "b == c", "a < b < c", "a in [b, c]", "(d := a)"]),
    lambda inner: st.one_of(
        inner.map("not ({})".format),
        st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or", "<", "!="]), inner),
        st.builds("({}) if ({}) else ({})".format, inner, inner, inner),
    ),
    max_leaves=4,
)


def indented(block):
    return textwrap.indent(block, " ")


blocks = st.recursive(
    conditions.map("log.append({})".format) | conditions.map("return {}".format),
    lambda inner: st.one_of(
        st.builds("{}\n{}".format, inner, inner),
        st.builds(
            "if {}:\n{}\nelse:\n{}".format, conditions, inner.map(indented), inner.map(indented)
        ),
        st.builds("while {}:\n{}\n break".format, conditions, inner.map(indented)),
        st.builds("for a in [b, c]:\n{}\nelse:\n log.append('end')".format, inner.map(indented)),
        st.builds("match a.n:\n case 1:\n{}".format, inner.map(indented).map(indented)),
        st.builds("try:\n 1 / a.n\nexcept ZeroDivisionError:\n{}".format, inner.map(indented)),
    ),
    max_leaves=4,
)


class Spy:
    """Logs each comparison and each test of its truth."""

    def __init__(self, n, log):
        self.n, self.log = n, log

    def __repr__(self):
        return f"Spy({self.n})"

    def __bool__(self):
        self.log.append(f"bool {self.n}")
        return bool(self.n)

    def __lt__(self, other):
        self.log.append(f"{self} < {other}")
        return Spy(int(self.n < getattr(other, "n", other)), self.log)

    __gt__ = __eq__ = __ne__ = __lt__


def behaviour(code, numbers):
    log, names = [], {}
    exec(code, names)
    result = names["f"](*(Spy(n, log) for n in numbers), log)
    return repr((result, log, names["f"].__doc__))


@given(blocks, st.tuples(*[st.integers(0, 2)] * 3), st.booleans())
def test_probed_code_does_exactly_what_plain_code_does(tmp_path, block, numbers, watch):
    file = tmp_path / "m.py"
    file.write_text(text := f"def f(a, b, c, log):\n 'doc'\n{indented(block)}\n")
    probes = Probes()
    probed = probes.instrument(Source.read("m", str(file)))
    probes.operands += [(None, None)] * watch
    assert behaviour(probed, numbers) == behaviour(compile(text, "m.py", "exec"), numbers)
    assert probes.hits
