import subprocess
import sys

import pytest

from kubeferry.core import cel
from kubeferry.core.errors import BadInput

OBJ = {"status": {"phase": "Open", "conditions": [{"type": "Ready"}], "text": "x" * 1000}}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("status.phase == 'Open'", True),
        ("status.conditions.exists(c, c.type == 'Stalled')", False),
        ("status.?missing.orValue('a').upperAscii() == 'A'", True),
        ("int('2') > 1 && !has(status.missing)", True),
    ],
)
def test_expressions_see_top_level_fields(expression, expected):
    assert not cel.compile_error(expression)
    assert cel.is_true(expression, OBJ) is expected


@pytest.mark.parametrize(
    ("expression", "words"),
    [("1 +", "Syntax error"), ("status.nope()", "nope"), ("'a'", "string, not true or false")],
)
def test_what_does_not_compile_says_why(expression, words):
    assert words in cel.compile_error(expression)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("status.missing == 1", "missing"),
        ("status.phase", "not true or false"),
        (
            "[[status.text]" + ".map(a, a + a + a + a + a + a + a + a)" * 9 + "] == []",
            "costs more",
        ),
    ],
)
def test_a_failure_names_its_cause_and_the_next_expression_works(expression, words):
    with pytest.raises(BadInput, match=words):
        cel.is_true(expression, OBJ)
    assert cel.is_true("true", {})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's data")
def test_a_rule_that_doubles_a_string_takes_at_most_a_quarter_of_the_charts_memory():
    # In a process of its own, because the peak covers all children that a process has had.
    script = """
import resource
from kubeferry.core import cel
try:
    cel.is_true("['xxxxxxxx']" + ".map(a, a + a)" * 26 + "[0].contains('y')", {})
except cel.BadInput as error:
    print(error)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    refusal, peak_mib = ran.stdout.splitlines()
    assert int(peak_mib) <= 128
    assert refusal == "it costs more than 0.5 s of CPU or 96 MiB of memory"


def test_an_object_as_large_as_etcd_stores_fits():
    items = [{"name": f"item-{number}", "type": "Ready", "ok": True} for number in range(30_000)]
    assert cel.is_true("size(status.items) == 30000", {"status": {"items": items}})


def test_an_error_does_not_carry_a_huge_string_to_the_caller():
    with pytest.raises(BadInput, match="Key not found") as caught:
        cel.is_true("{'a': true}[['x']" + ".map(a, a + a)" * 20 + "[0]]", {})
    assert len(str(caught.value)) <= 500
