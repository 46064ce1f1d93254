// Spends time in functions that get their names and places in different ways.
// usage: names.js SECONDS
const vm = require('vm');

function spin() {
  let x = 0;
  for (let i = 0; i < 200000; i++) x = (x * 31 + i) | 0;
  return x;
}

class Shape {
  field = spin();
  constructor() { spin(); }
  get area() { return spin(); }
  static make() { return spin() + new Shape().area; }
  ['com' + 'puted']() { return spin(); }
}

const holder = {};
holder.assigned = function () { return spin(); };
const named = { 'é名😀': () => spin() };
const locals = Array.from({ length: 100 }, (_, i) => `v${i}`).join();
const text = `${'a'.repeat(300)}bc`.repeat(3);

const jobs = [
  Shape.make,
  () => new Shape().computed(),
  holder.assigned,
  named['é名😀'],
  () => [1].map(() => spin()),
  () => { for (let i = 0; i < 5; i++) /a+(b|c)*d/ms.test(text); },
  eval('(function evaluated() { return spin(); })'),
  new Function('spin', 'return spin()'),
  vm.runInThisContext('(function shifted(spin) { return spin(); })',
    { filename: 'x y.js', lineOffset: 10, columnOffset: 5 }),
  vm.runInThisContext(`(function many(spin) { let ${locals}; return [spin(), () => [${locals}]]; })`),
  vm.runInThisContext(`${'// é名\r\n\r\u2028\n'.repeat(3000)}  (function far(spin) { return spin(); })`),
];

function main() {
  for (let round = 0; round <= 20 || process.uptime() < process.argv[2]; round++) {
    for (const job of jobs) job(spin);
    if (round === 20) require('fs').writeSync(1, 'ready\n');
  }
}

main();
