"""The form with no subcommand, which existing skills and scripts use: a route onto the commands."""

from typing import Any

# Each picks a command; its value, if it has one, becomes that flag's.
ROUTES = {
    "--validate-only": ("validate", "--input"),
    "--analyze-resume-path": ("inspect", None),
    "--write-model-pack": ("pack", "--output"),
}


def as_command(arguments: list[str], root: Any) -> list[str] | None:
    """The same call with its subcommand, or None if it is not in the flag form."""
    own = {"-h", "--help", *_flags(root)}
    if not arguments or not arguments[0].startswith("-") or arguments[0].partition("=")[0] in own:
        return None
    takes_value = {flag: True for flag, (_, renamed) in ROUTES.items() if renamed}
    for command in root.commands.values():
        takes_value |= _flags(command)
    given = _pairs(arguments, takes_value)
    chosen = [flag for flag, _ in given if flag in ROUTES]
    if len(set(chosen)) > 1:
        return ["compress", *chosen]  # Refused there, as wrong usage.
    name, renamed = ROUTES[chosen[0]] if chosen else ("compress", None)
    # Scripts give one set of flags to every step; a step ignores those meant for pass 2.
    ignored = _flags(root.commands["compress"]).keys() - _flags(root.commands[name]).keys()
    if name == "pack":
        ignored.discard("--dry-run")  # Ignoring it would write a file, so `pack` refuses it.
    routed = [name, "--json"]
    for flag, values in given:
        if flag in ROUTES:
            routed += [renamed, *values] if renamed else []
        elif flag not in ignored and flag != renamed:
            routed += [flag, *values]
    return routed


def _flags(command: Any) -> dict[str, bool]:
    """Each option, and whether it takes a value."""
    options = (p for p in command.params if p.param_type_name == "option")
    return {flag: not option.is_flag for option in options for flag in option.opts}


def _pairs(arguments: list[str], takes_value: dict[str, bool]) -> list[tuple[str, list[str]]]:
    pairs, rest = [], list(arguments)
    while rest:
        argument = rest.pop(0)
        flag, joined, value = argument.partition("=")
        if not takes_value.get(flag):
            pairs.append((argument, list[str]()))
        else:
            pairs.append((flag, [value] if joined else [rest.pop(0)] if rest else []))
    return pairs
