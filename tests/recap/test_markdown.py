"""A reply is divided where a real Markdown parser sees its blocks begin."""

import random

import pytest
from markdown_it import MarkdownIt

from claude_jsonl_compressor.recaps.markdown import block_starts

BLOCKS = (
    "A paragraph.",
    "One that goes\non, and on.",
    "It was in\n2019. That is no list.",
    "## A heading",
    "A title\n=======",
    "***",
    "> A quotation\n> of two lines.",
    "- an item\n- another",
    "* an item\n  - below it\n\n  and more of it\n* another",
    "1. first\n2. second\n   ```sh\n   make\n\n   make test\n   ```\n3. third",
    "```python\n# no heading\n\n- no item\n```",
    "````md\n```\ninner\n\n```\n````",
    "~~~\n```\n\nstill code\n~~~",
    "    indented\n\n    code",
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "```not a fence``` but a span",
)
KINDS = {"fence": "fence", "code_block": "indented", "blockquote_open": "quote"}


def parsed_starts(text):
    return [
        (token.map[0], "item" if token.level else KINDS.get(token.type, "text"))
        for token in MarkdownIt().parse(text)
        if token.map and not token.type.endswith("list_open")
        if token.level == (token.type == "list_item_open")
    ]


@pytest.mark.parametrize("seed", range(5))
def test_blocks_begin_where_markdown_it_has_them(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = "".join(block + rng.choice(["\n", "\n\n"]) for block in rng.choices(BLOCKS, k=5))
        assert list(block_starts(text.split("\n"))) == parsed_starts(text), text
