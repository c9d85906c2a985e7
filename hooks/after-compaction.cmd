@echo off
if defined CJC_COMPACTED exit /b 0
rem A marker spares every other prompt the start of Python.
type nul >"%CLAUDE_PLUGIN_DATA%\compacted-%CLAUDE_CODE_SESSION_ID%"
call "%~dp0add-words.cmd"
exit /b 0
