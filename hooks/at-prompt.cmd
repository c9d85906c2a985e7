@echo off
if not exist "%CLAUDE_PLUGIN_DATA%\compacted-%CLAUDE_CODE_SESSION_ID%" exit /b 0
del "%CLAUDE_PLUGIN_DATA%\compacted-%CLAUDE_CODE_SESSION_ID%"
call "%~dp0add-words.cmd"
exit /b 0
