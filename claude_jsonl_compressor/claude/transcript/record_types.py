"""All that we know of the client's record types and tools. A new version changes this table."""

from enum import Enum, auto


class Role(Enum):
    """How the client treats a record of some type when it loads a session."""

    NODE = auto()  # Has a uuid and a parent; the client may load it.
    PROGRESS = auto()  # Has a uuid, but parent links pass through it.
    POINTER = auto()
    STATE = auto()  # The last of each type wins.
    CHECKPOINT = auto()
    TEXT_COPY = auto()  # Repeats conversation text, dead branches included.
    REBUILT = auto()
    REPLACEMENTS = auto()  # Texts that the client sends in place of some results.
    OBSOLETE = auto()  # An old client discards it at a boundary, and a new one ignores it.
    UNKNOWN = auto()
    BLANK = auto()
    UNREADABLE = auto()


LINKED_ROLES = (Role.NODE, Role.PROGRESS)  # Their records have a uuid and a parent.

# To support a new record type, add its name to the role that says how the client treats it.
_TYPES = {
    Role.NODE: "user assistant system attachment",
    Role.PROGRESS: "progress",
    Role.POINTER: "last-prompt",
    Role.STATE: "custom-title ai-title tag agent-name agent-color agent-setting mode "
    "permission-mode pr-link cost-state worktree-state relocated bridge-session frame-link "
    "isolation-latch attribution-snapshot ended-by-model",
    Role.CHECKPOINT: "file-history-snapshot file-history-delta",
    Role.TEXT_COPY: "queue-operation call-started declined-call summary",
    Role.REBUILT: "tools-used atis-latch jsonl-compressor-round",
    Role.REPLACEMENTS: "content-replacement",
}
_ROLES = {name: role for role, names in _TYPES.items() for name in names.split()}
_FAMILIES = {"api-request": Role.TEXT_COPY, "marble-origami-": Role.OBSOLETE}

# Record type and member, in the picker's order.
TITLES = (("custom-title", "customTitle"), ("ai-title", "aiTitle"))
ZERO_UUID = "00000000-0000-0000-0000-000000000000"  # The leaf of the pointer that marks a rewind.
SYNTHETIC_MODEL = "<synthetic>"  # Of a reply that the client made up.
CONTEXT_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")

# Attachments that are stored, but put nothing into the request.
UNSENT_ATTACHMENTS = frozenset(
    {
        "prompt_snapshot",
        "command_permissions",
        "hook_system_message",
        "hook_cancelled",
        "session_cron_carry",
    }
)
# The only hooks whose plain output the model sees.
SENT_HOOK_EVENTS = ("SessionStart", "UserPromptSubmit")
# Attachments that the client writes afresh when it finds none.
REANNOUNCED_ATTACHMENTS = frozenset(
    {
        "environment",
        "model",
        "date",
        "session_context",
        "remote_session_change",
        "skill_listing",
        "agent_listing_delta",
        "deferred_tools_delta",
        "mcp_instructions_delta",
        "task_reminder",
        "todo_reminder",
    }
)
# Attachments that the next one of their type replaces.
REPLACED_ATTACHMENTS = frozenset(
    {"task_reminder", "todo_reminder", "todo", "prompt_snapshot", "diagnostics", "token_usage"}
)
# Attachments that say nothing new where a later one has the same text.
REPEATED_ATTACHMENTS = frozenset({"hook_success", "hook_additional_context", "nested_memory"})
# Each lists only what changed since the one before. With none left, the client lists afresh.
LISTING_ATTACHMENTS = frozenset(
    {"skill_listing", "agent_listing_delta", "deferred_tools_delta", "mcp_instructions_delta"}
)

EDITING_TOOLS = frozenset({"Edit", "MultiEdit", "Write", "NotebookEdit"})
SHELL_TOOLS = frozenset({"Bash", "PowerShell"})
# Their results are a subagent's work, which cannot be had again by running a command.
REPORTING_TOOLS = frozenset({"Agent", "Task", "TaskOutput"})
WORKFLOW_TOOL, MESSAGING_TOOL = "Workflow", "SendMessage"
DELEGATING_TOOLS = frozenset({"Agent", "Task", "Skill", WORKFLOW_TOOL})  # They may start subagents.
MONITOR_TOOL = "Monitor"  # It runs a command in the background, and reports each line.
QUESTION_TOOL = "AskUserQuestion"
PLANNING_TOOLS = frozenset({"ExitPlanMode", "exit_plan_mode"})
STOPPING_TOOLS = frozenset({"KillBash", "KillShell", "TaskStop"})
POLLING_TOOLS = frozenset({"TaskOutput", "BashOutput", "AgentOutputTool"})
TODO_TOOLS = frozenset({"TodoWrite", "TaskCreate", "TaskUpdate"})
# On success, their results only say so.
ACKNOWLEDGING_TOOLS = EDITING_TOOLS | {"TodoWrite", "TaskUpdate", "Skill"}
# The client rebuilds state from their calls, or they carry the assistant's words to a person.
VERBATIM_TOOLS = frozenset(
    {
        "TaskCreate",
        "TaskUpdate",
        "Skill",
        "ToolSearch",
        "CronCreate",
        "ScheduleWakeup",
        "EnterWorktree",
        "AskUserQuestion",
        "SendUserMessage",
    }
)


def role_of(record_type: str) -> Role:
    if role := _ROLES.get(record_type):
        return role
    for prefix, family in _FAMILIES.items():
        if record_type.startswith(prefix):
            return family
    return Role.UNKNOWN
