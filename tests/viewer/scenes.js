// usage: node scenes.js SCENE...
// The made-up recordings that the tests and benchmarks view.
import { KERNEL, PIDS, writeRecording } from "./stream.js";

/** @typedef {import("./stream.js").Sample} Sample */

/**
 * @param {number} count
 * @param {(index: number) => Sample | Sample[]} make
 */
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();

/**
 * One sample a millisecond.
 * @param {number} start
 * @param {number} count
 * @param {Sample["stack"]} stack
 * @param {Partial<Sample>} [more]
 */
const run = (start, count, stack, more) => times(count, (index) => ({ ms: start + index, stack, ...more }));

const HOSTILE_NAMES = [
  "</script><img src=x onerror=alert(1)><!--",
  "semi;colon",
  "quote\"back\\slash'",
  "line\nbreak\r\n\tffff forged (forged)",
  "escape\u001b[2J\u001b]0;title\u0007\u009b",
  Buffer.from("invalid\xff\xc0\xaf\xed\xa0\x80", "latin1"),
  `std::tuple<${"std::pair<int, long>, ".repeat(480)}char>::end_of_template`,
  "Größe_関数",
  "@PROFILE@ %s%n",
  "()",
  "call(int) (deleted)",
  "instance void [Shop] Shop.Cart::Add(int32)",
];

const HOSTILE_THREADS = ["pool 1/4", "job 1 [a]", "-my app", "12/3", "#1", " ", "a;b\n\u001b[1m", ": x 1/2", "<b>ü"];

/** @type {Record<string, () => Sample[]>} */
const SCENES = {
  // 1000 samples in one second. Of web's 800, 100 are of its thread "gc".
  shop: () => [
    ...run(0, 400, ["main", "serve", "parse"], { comm: "web" }),
    ...run(400, 200, ["main", "serve", "render", "render", "alloc"], { comm: "web" }),
    ...run(600, 100, ["main", "serve", "send", KERNEL], { comm: "web" }),
    ...run(700, 100, ["collect", "alloc"], { comm: "gc", tid: PIDS[0] + 10 }),
    ...run(800, 200, ["main", "query"], { comm: "db", pid: PIDS[1] }),
  ],
  // Twice as long as shop; parse has 10% and not 40%, and render's alloc 50% and not 20%.
  before: () => [
    ...run(0, 200, ["main", "serve", "parse"], { comm: "web" }),
    ...run(200, 1000, ["main", "serve", "render", "render", "alloc"], { comm: "web" }),
    ...run(1200, 200, ["main", "serve", "send", KERNEL], { comm: "web" }),
    ...run(1400, 200, ["collect", "alloc"], { comm: "gc", tid: PIDS[0] + 10 }),
    ...run(1600, 400, ["main", "query"], { comm: "db", pid: PIDS[1] }),
  ],
  // shop, and 300 samples more in a new function, most of them in the kernel.
  slower: () => [
    ...SCENES.shop(),
    ...run(1000, 100, ["main", "serve", "validate"], { comm: "web" }),
    ...run(1100, 200, ["main", "serve", "validate", KERNEL], { comm: "web" }),
  ],
  // A parallel build: three compilers, an assembler and a linker.
  build: () => times(200, (ms) => [
    ...times(3, (job) =>
      ({ ms, comm: "cc1", pid: PIDS[0] + 10 * job, stack: ["void [cc] Front.Compiler::Parse(int32)"] })),
    ...times(ms % 2 + 1, () => ({ ms, comm: "as", pid: PIDS[1], stack: ["assemble"] })),
    ...times(ms % 2, () => ({ ms, comm: "ld", pid: PIDS[0] + 50, stack: ["link"] })),
  ]),
  scarce: () => [...run(0, 60, ["main", "read"]), ...run(60, 60, ["main", "solve"])],
  // Ten times: 30 ms of work, 60 asleep, 10 waiting for a CPU. A wait is written when it ends.
  waits: () => times(10, (turn) => [
    ...run(turn * 100, 30, ["main", "work"], { cpu: 0 }),
    { ms: turn * 100 + 30, length: 60, event: "offcpu-time", cpu: 0, stack: ["main", "nap", KERNEL] },
    { ms: turn * 100 + 90, length: 10, event: "runqueue-time", cpu: 0, stack: ["main", "nap", KERNEL] },
  ]),
  // Sums of short waits, which overlap: 50 ms in all.
  summed: () => times(5, (index) => ({ ms: index, length: 10, event: "offcpu-time", stack: ["main", "lock"] })),
  // 49 samples before a long sleep, and 51 after it on another CPU.
  gaps: () => [
    ...run(0, 49, ["main", "early"], { cpu: 0 }),
    ...run(2000, 50, ["main", "late"], { cpu: 1 }),
    ...run(3000, 1, ["main", "late"], { cpu: 0 }),
  ],
  // Two threads at once, with no CPU recorded.
  parallel: () => times(100, (ms) => [
    { ms, stack: ["left"] },
    { ms: ms + 0.1, stack: ["right"], tid: PIDS[0] + 1 },
  ]),
  events: () => [
    ...run(0, 10, ["main", "compute"]),
    ...run(10, 30, ["main", "touch"], { event: "page-faults" }),
  ],
  // Each millisecond of work is sampled as it ends, just before the thread sleeps for 4.
  bursts: () => times(100, (turn) => [
    { ms: turn * 5 + 0.9, cpu: 0, stack: ["main", "work"] },
    { ms: turn * 5 + 1, length: 4, event: "offcpu-time", cpu: 0, stack: ["main", "nap"] },
    { ms: turn * 5 + 2.05, cpu: 0, stack: ["other"], tid: PIDS[0] + 1 },
  ]),
  // 100 samples of 10,000 faults. burst has 10 of the samples, and 9,100 of the faults.
  faults: () => [
    ...times(90, (ms) => ({ ms, stack: ["main", `step${ms % 30}`, "trickle"], event: "page-faults", period: 10 })),
    ...run(90, 10, ["main", "burst"], { event: "page-faults", period: 910 }),
  ],
  heap: () => [
    ...run(0, 30, ["main", "churn"], { event: "allocated", period: 4096 }),
    ...run(30, 3, ["main", "leak"], { event: "held", period: 1 << 20 }),
  ],
  // The kernel has cut two names to the same 15 characters.
  pool: () => [
    ...run(0, 10, ["first"], { comm: "http-nio-8080-e", tid: PIDS[0] + 1 }),
    ...run(10, 30, ["second"], { comm: "http-nio-8080-e", tid: PIDS[0] + 2 }),
  ],
  // One thread goes back to what it did first.
  phases: () => [...run(0, 10, ["main", "read"]), ...run(10, 30, ["main", "solve"]), ...run(40, 5, ["main", "read"])],
  tiers: () => [
    ...run(0, 10, ["void [A] T::Run()[QuickJitted]"]),
    ...run(10, 30, ["void [A] T::Run()[OptimizedTier1]"]),
  ],
  // Ten samples a name.
  hostile: () => HOSTILE_NAMES.flatMap((name, index) => {
    const thread = index % HOSTILE_THREADS.length;
    return run(index * 10, 10, ["main", name], { comm: HOSTILE_THREADS[thread], tid: PIDS[0] + 10 + thread });
  }),
  // 8,000 distinct stacks. The last quarter, which comes when memory has run short, ends in "late".
  distinct: () => times(8000, (ms) => ({
    ms,
    stack: [`a${ms % 20}`, `b${Math.floor(ms / 20) % 20}`, `c${Math.floor(ms / 400)}`, ms < 6000 ? "early" : "late"],
  })),
  // 100,000 distinct stacks of 25 frames, among 10,000 functions.
  wide: () => times(100000, (index) => ({
    ms: index,
    stack: Array.from({ length: 25 }, (_, level) =>
      `module${level}::function${(Math.floor(index / 10 ** Math.max(0, 4 - (level >> 1))) * 7 + level) % 400}`),
  })),
};

for (const name of process.argv.slice(2)) writeRecording(name, SCENES[name]());
