@echo off
setlocal
rem Never a program of the project that is open.
set NoDefaultCurrentDirectoryInExePath=1
rem The hook always ends with 0, so any other status means that this is no Python.
if defined CJC_PYTHON "%CJC_PYTHON%" "%~dp0..\bin\cjc" hook 2>nul
if defined CJC_PYTHON if not errorlevel 1 exit /b 0
py "%~dp0..\bin\cjc" hook 2>nul
if errorlevel 1 python "%~dp0..\bin\cjc" hook 2>nul
exit /b 0
