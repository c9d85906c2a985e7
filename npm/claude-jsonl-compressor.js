#!/usr/bin/env node
"use strict";

require("./launch.js").launch("claude-jsonl-compressor");
