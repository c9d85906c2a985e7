from ..wiring import Commands

COMMANDS: Commands = {}
