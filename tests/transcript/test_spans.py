import json

from hypothesis import given
from hypothesis import strategies as st

from claude_jsonl_compressor.claude.transcript.spans import DELETE, Edit, members, splice

TEXT = st.text(st.sampled_from('a"\\{}[],: \n\u2028é数🚀'), max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)
OBJECTS = st.dictionaries(TEXT, VALUES, min_size=1, max_size=5)
STYLES = st.fixed_dictionaries(
    {
        "ensure_ascii": st.booleans(),
        "indent": st.sampled_from([None, 1, "\t"]),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), (" \r, ", "\t:\t")]),
    }
)


def items(value):
    return list(value.items() if isinstance(value, dict) else enumerate(value))


def assert_located(raw, start, value):
    found = members(raw, start)
    assert [(m.key, json.loads(raw[m.value_start : m.end])) for m in found] == items(value)
    for member in found:
        if isinstance(value[member.key], dict | list):
            assert_located(raw, member.value_start, value[member.key])


@given(OBJECTS, STYLES)
def test_the_locator_agrees_with_json(value, style):
    assert_located(json.dumps(value, **style).encode(), 0, value)


@given(OBJECTS, STYLES, st.data())
def test_a_splice_changes_one_span_and_gives_the_edited_value(value, style, data):
    raw, holder, path, start = json.dumps(value, **style).encode(), value, (), 0
    while True:
        siblings = members(raw, start)
        member = data.draw(st.sampled_from(siblings))
        path, child = (*path, member.key), holder[member.key]
        if not (isinstance(child, dict | list) and child and data.draw(st.booleans())):
            break
        holder, start = child, member.value_start

    replaced, deleted = splice(raw, [Edit(path, "new")]), splice(raw, [Edit(path, DELETE)])

    assert replaced == raw[: member.value_start] + b'"new"' + raw[member.end :]
    assert deleted.startswith(raw[: siblings[0].start])
    assert deleted.endswith(raw[siblings[-1].end :])
    assert all(raw[m.start : m.end] in deleted for m in siblings if m is not member)
    del holder[member.key]
    assert json.loads(deleted) == value


def test_numbers_and_escapes_keep_their_spelling():
    raw = rb'{"a":1.0E+2,"b":123456789012345678901234567890,"c":"\u00e9\/","d":0}'

    assert splice(raw, [Edit(("d",), DELETE), Edit(("e",), 1)]) == raw.replace(b'"d":0', b'"e":1')


def test_of_a_repeated_key_the_last_is_edited_and_all_are_deleted():
    raw = b'{"a":{"x":1},"b":2,"a":{"x":2}}'

    assert splice(raw, [Edit(("a", "x"), 3)]) == b'{"a":{"x":1},"b":2,"a":{"x":3}}'
    assert splice(raw, [Edit(("a",), DELETE)]) == b'{"b":2}'
