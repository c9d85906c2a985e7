"""What the index keeps of one physical line. Bodies are read on demand."""

from enum import Enum
from typing import Any, NamedTuple

from .record_types import Role

_NODE = Role.NODE  # On Python 3.11 the lookup costs more than the rest of a property below.


class Thread(Enum):
    """Whose conversation a file is read as. The records of any other get `Flag.SIDECHAIN`."""

    MAIN = "main"
    SUBAGENT = "subagent"  # For `<session id>/subagents/agent-<agent id>.jsonl`.

    def holds(self, body: dict[str, Any]) -> bool:
        """Return whether a parsed record belongs to this thread."""
        return bool(body.get("isSidechain")) == (self is Thread.SUBAGENT)


class Flag:
    """Bits of `Record.flags`; plain integers, since enum arithmetic would dominate indexing."""

    SIDECHAIN = 1 << 0  # Belongs to another thread than the one that is read.
    META = 1 << 1
    BOUNDARY = 1 << 2
    SUMMARY = 1 << 3
    PERSON = 1 << 4  # Holds words that are or may be a person's, wherever they are stored.
    TEXT = 1 << 5  # Has text that is not blank.
    BLANK_TEXT = 1 << 6
    THINKING = 1 << 7
    UNSIGNED_THINKING = 1 << 8  # Its signature is missing or cut.
    IMAGE = 1 << 9
    ERROR = 1 << 10  # Has a tool result that is an error.
    TOOL_REFERENCE = 1 << 11
    BAD_PARENT = 1 << 12
    NO_PARENT_MEMBER = 1 << 13
    BAD_MESSAGE = 1 << 14  # A message whose content has no usable shape.
    LONE_SURROGATE = 1 << 15
    BAD_UTF8 = 1 << 16
    SYNTHETIC = 1 << 17  # A reply that the client made up, such as an API error.
    LINEAGE = 1 << 18  # Carries our own metadata.
    BUILT = 1 << 19  # A mod made it up at a compaction; any original is in the history.
    UNUSUAL_BLOCK = 1 << 20  # A block is not in its commonest form, so its shape needs a look.
    PIN = 1 << 21  # The person's words begin with `pin:` or `unpin:`.
    OURS = 1 << 22  # A summary that is wholly our plugin's text.
    PAGES = 1 << 23  # A tool call's input has a `pages` member.
    BLANK_IN_RESULT = 1 << 24  # A tool result has a blank text block.
    DOUBTFUL = 1 << 25  # The client did not record whether a person wrote the words.
    STOPPED = 1 << 26  # The user refused a call or interrupted the work.
    DEMAND = 1 << 27  # A hook blocked a call or the end of a turn.
    BLOCKED = 1 << 28  # The notice of a prompt that a hook kept from the model. It quotes it.
    BRIEF = 1 << 29  # Holds what a parent agent told its subagent.
    COPY = 1 << 30  # It has a `copy_of`.
    FLAWS = UNSIGNED_THINKING | BAD_MESSAGE | LONE_SURROGATE | BLANK_TEXT | BLANK_IN_RESULT


class Record(NamedTuple):
    line: int
    offset: int
    length: int  # With the line end, and on line 1 any BOM.
    role: Role
    type: str = ""
    flags: int = 0
    parent: str | None = None  # For a checkpoint: its prompt.
    session: str = ""
    uuid: str = ""
    subtype: str = ""  # Of a system record, or the type of an attachment.
    response: str = ""  # `message.id`, which the fragments of one reply share.
    calls: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # The tool's name for each of `calls`.
    results: tuple[str, ...] = ()
    tokens: int = 0  # Estimate of what is sent, thinking included.
    thinking_tokens: int = 0
    context: int = 0  # Tokens in use at this reply, as the API reported them.
    result_hash: int = 0  # Of a sample of a bulky result: equal ones have it equal, in one process.
    copy_of: str = ""  # For a record that a mod's compaction kept: the uuid that it had before.

    @property
    def is_message(self) -> bool:
        return self.role is _NODE and self.type in ("user", "assistant")

    @property
    def is_on_thread(self) -> bool:
        """Whether this is a linked record of the thread that is read, live or not."""
        return self.role is _NODE and not self.flags & Flag.SIDECHAIN

    @property
    def is_prompt(self) -> bool:
        """Whether a turn starts here, with a person's words or a subagent's brief."""
        speaks = bool(self.flags & (Flag.PERSON | Flag.BRIEF))
        return self.type == "user" and speaks and not self.results
