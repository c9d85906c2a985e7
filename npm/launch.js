"use strict";

// Runs a script of bin/ under Python, and ends the way that it ends.

const { spawn } = require("node:child_process");
const os = require("node:os");
const path = require("node:path");
const tty = require("node:tty");

const WINDOWS = process.platform === "win32";
// Outside Windows, a `python` with no `python3` beside it is Python 2.
const PYTHONS = WINDOWS
  ? ["py", "python"]
  : ["python3", "python3.14", "python3.13", "python3.12", "python3.11"];
const SIGNALS = WINDOWS ? ["SIGINT"] : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const NO_PYTHON = 127;
const CLEAN_UP_MS = 2000;

function launch(command) {
  const script = path.join(__dirname, "..", "bin", command);
  const chosen = process.env.PYTHON;
  let child;

  function start([python, ...others]) {
    child = spawn(python, [script, ...process.argv.slice(2)], { stdio: "inherit" });
    child.on("exit", finish);
    child.on("error", (error) => {
      if (child.pid !== undefined) return; // Python started; a signal could not be sent.
      if (others.length > 0) return start(others);
      const cause = chosen ? `cannot run PYTHON=${chosen} (${error.code})` : "no Python on PATH";
      console.error(`${command}: ${cause}. Install Python 3.11 or newer, or set PYTHON to it.`);
      process.exitCode = NO_PYTHON;
    });
  }

  function forward(signal) {
    // Ctrl-C has reached Python already, and a second interrupt would cut its clean-up short.
    if (signal === "SIGINT" && [0, 1, 2].some((fd) => tty.isatty(fd))) {
      setTimeout(() => child.kill(signal), CLEAN_UP_MS).unref();
    } else {
      child.kill(signal);
    }
  }

  for (const signal of SIGNALS) process.on(signal, () => forward(signal));
  start(chosen ? [chosen] : PYTHONS);
}

function finish(status, signal) {
  process.exitCode = signal ? 128 + os.constants.signals[signal] : status;
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
}

module.exports = { launch };
