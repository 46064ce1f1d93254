// A known call tree: main > handle, and below it a > leaf 50%, b > leaf 30%, and each > leaf 20%
// through Array.prototype.forEach. It prints "ready" once V8 has had time to compile it.
// usage: tree.js [worker]
const threads = require('worker_threads');

let sink = 0;

function leaf(x) {
  for (let i = 0; i < 2000; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function a(x) {
  for (let i = 0; i < 5; i++) x = leaf(x);
  return x;
}

function b(x) {
  for (let i = 0; i < 3; i++) x = leaf(x);
  return x;
}

function each(step) {
  sink = leaf(sink + step);
}

function handle(steps) {
  sink = b(a(sink));
  steps.forEach(each);
}

function main() {
  const steps = [1, 2];
  const warm = Number(process.env.WARM_ROUNDS ?? 15000);
  for (let round = 0; ; round++) {
    handle(steps);
    if (round === warm) require('fs').writeSync(1, 'ready\n');
  }
}

if (process.argv[2] === 'worker') new threads.Worker(__filename);
else main();
