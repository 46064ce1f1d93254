// usage: node perfview.js FILE
// Holds perfview text to the rules of PerfView's parser, and weighs it as PerfView does.
// Prints "cpu|blocked MILLISECONDS LEAF" for each leaf, or throws at the first broken rule.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const HEADER = /^(.+?) (\d+)\/(\d+) \[(\d+)\] +(\d+\.\d{6}): \d+ ([^\s:]+):(.*)$/;
const SWITCH = new RegExp("^sched_switch: prev_comm=\\S+ prev_pid=(\\d+) prev_prio=\\d+ prev_state=[RS] " +
  "==> next_comm=\\S+ next_pid=(\\d+) next_prio=\\d+$");
const LOOK_BACK = 250;

/** @param {string} line */
function parseFrame(line) {
  const [, symbol, module] = line.match(/^\t[0-9a-f]+ (.+) \(([^(]+)\)$/) ?? assert.fail(`not a frame: ${line}`);
  assert.ok(module.length < LOOK_BACK, `long module: ${line}`);
  assert.ok(!/deleted|\)/.test(module), `garbled module: ${line}`);
  assert.match(symbol, /[^ ()[\]]/, "a symbol of brackets alone");
  if (/\.map$|^jitted-.*\.so$/.test(module)) assert.match(symbol, / \[\S+\] /, "split as if it were .NET's");
  return symbol;
}

/** @param {string} block */
function parseSample(block) {
  const [header, ...frames] = block.split("\n");
  const [, comm, , tid, cpu, seconds, event, details] = header.match(HEADER) ?? assert.fail(`not a sample: ${header}`);
  assert.doesNotMatch(comm, /\s\d|^[\d\s#]|^[-:].*\s/, "a name that hides where the pid begins");
  assert.ok(details.length < LOOK_BACK, `long details: ${header}`);
  assert.ok(frames.length, `no frames: ${header}`);
  const ids = event === "sched" ? details.match(SWITCH) ?? assert.fail(`not a switch: ${header}`) : null;
  return { tid, cpu, ms: Number(seconds) * 1000, leaf: frames.map(parseFrame)[0], from: ids?.[1], to: ids?.[2] };
}

const text = readFileSync(process.argv[2], "latin1");
assert.doesNotMatch(text, /[^\t\n -~]/, "not ASCII, so Latin-1 would garble it");
assert.ok(text.endsWith("\n\n"), "the last sample has no blank line");

/** @type {Map<string, number>} */
const weights = new Map();
/** @type {Map<string, ReturnType<typeof parseSample>>[]} */
const [lastOnCpu, blocked] = [new Map(), new Map()];
const weigh = (/** @type {string} */ key, /** @type {number} */ ms) => weights.set(key, (weights.get(key) ?? 0) + ms);
let now = 0;
for (const sample of text.slice(0, -2).split("\n\n").map(parseSample)) {
  assert.ok(sample.ms >= now, `time goes back at ${sample.ms}`);
  now = sample.ms;
  if (sample.from && sample.to) {
    assert.ok(!blocked.has(sample.from), `thread ${sample.from} is switched out twice`);
    if (sample.from !== "0") blocked.set(sample.from, sample);
    const wait = blocked.get(sample.to);
    if (wait) weigh(`blocked ${wait.leaf}`, now - wait.ms);
    blocked.delete(sample.to);
    continue;
  }
  const last = lastOnCpu.get(sample.cpu);
  // A sample takes the state that its thread has now, when the next one comes.
  if (last && last.tid !== "0") weigh(`${blocked.has(last.tid) ? "blocked" : "cpu"} ${last.leaf}`, now - last.ms);
  if (sample.tid === "0") assert.equal(sample.leaf, "idle");
  lastOnCpu.set(sample.cpu, sample);
}
assert.equal(blocked.size, 0, "a thread is never switched in again");
for (const last of lastOnCpu.values()) assert.equal(last.tid, "0", "a CPU's last sample would weigh nothing");
for (const [key, ms] of weights) console.log(key.replace(" ", ` ${Math.round(ms)} `));
