"""Edits to JSONC leave the rest of the file as it was."""

import json
from contextlib import suppress
from pathlib import Path

import json5
import pytest
from hypothesis import given, strategies as st

from opencode_reeve.config import editing, jsonc
from tests.unit.test_config import awkward, documents, key_paths


def parsed(text):
    return jsonc.parse(text, Path("f")).value


def comments(text):
    return sorted(comment[0] for comment in jsonc.comments(text))


@st.composite
def files(draw):
    value = draw(st.dictionaries(awkward, documents, max_size=3))
    lines = json.dumps(value, indent=draw(st.sampled_from([None, 2, "\t"]))).splitlines()
    if draw(st.booleans()):  # trailing commas
        lines = [line + "," * (line[-1] not in ",[{") for line in lines[:-1]] + lines[-1:]
    ends = st.sampled_from(["", "", " // why, }", " /* 'x */"])
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    return draw(st.sampled_from(["", "\ufeff"])) + "".join(
        line + draw(ends) + newline for line in lines
    )


def at(value, keys):
    for key in keys:
        value = value[key]
    return value


@given(files(), documents, st.data())
def test_added_value_is_there_and_taking_it_out_restores_the_file(text, new, data):
    expected = parsed(text)
    holders = [keys for keys in key_paths(expected) if isinstance(at(expected, keys), dict | list)]
    keys = data.draw(st.sampled_from(holders))
    holder = at(expected, keys)
    key = "new" if isinstance(holder, dict) else len(holder)
    holder.update(new=new) if key == "new" else holder.append(new)

    edited = editing.with_value(text, (*keys, key), new)

    assert parsed(edited) == expected
    assert "\r\n" not in text or "\n" not in edited.replace("\r\n", "")
    assert editing.without(edited, (*keys, key)) == text


@given(files(), documents, st.data())
def test_replacing_or_removing_a_value_keeps_every_comment(text, new, data):
    expected = parsed(text)
    if not expected:
        return
    *keys, key = data.draw(st.sampled_from(list(key_paths(expected))[1:]))

    replaced, removed = (
        editing.with_value(text, (*keys, key), new),
        editing.without(text, (*keys, key)),
    )

    at(expected, keys)[key] = new
    assert parsed(replaced) == expected
    del at(expected, keys)[key]
    assert parsed(removed) == expected
    assert comments(replaced) == comments(removed) == comments(text)


@pytest.mark.parametrize("text", ["", "// only this", "{}", '{"a": 1, "s": ",} // {env:KEY}"}'])
def test_objects_on_the_way_are_made(text):
    edited = editing.with_value(text, ("a", "b", "c"), 2)

    assert parsed(edited) == parsed(text) | {"a": {"b": {"c": 2}}}
    assert editing.with_value(edited, ("a", "b", "c"), 2) == edited


def test_new_member_goes_after_the_last_ones_comment():
    text = '{\n    "a": 1 // one\n}\n'

    assert editing.with_value(text, ("b",), 2) == '{\n    "a": 1, // one\n    "b": 2\n}\n'


@given(
    files(),
    st.dictionaries(awkward.filter(lambda key: key[:2] != "//"), documents, max_size=3),
    st.randoms(),
)
def test_any_change_is_made_with_every_comment_kept(text, more, random):
    old = parsed(text)
    new = {k: random.sample(v, len(v)) if isinstance(v, list) else v for k, v in old.items()} | more

    edited = editing.with_changes(text, (), old, new)

    assert (parsed(edited), comments(edited)) == (new, comments(text))


def test_item_that_moves_takes_its_comment_along():
    text = '[\n  "a", // first\n  "b" // second\n]'

    assert (
        editing.with_changes(text, (), ["a", "b"], ["b", "a"])
        == '[\n  "b", // second\n  "a" // first\n]'
    )


@given(files(), st.data())
def test_quick_reading_agrees_with_json5(text, data):
    cut = data.draw(st.integers(0, len(text)))
    typed = data.draw(st.sampled_from(["", "", ",", "/*", "//", "'", '"', "]", " "]))
    text = (text[:cut] + typed + text[cut:]).replace("\ufeff", "")
    try:
        expected = json5.loads(text)
    except ValueError:
        with suppress(jsonc.ConfigError):
            assert parsed(text) == {}  # all of it has become a comment
    else:
        assert json.dumps(parsed(text)) == json.dumps(expected)
