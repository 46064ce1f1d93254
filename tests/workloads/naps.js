// Sleeps in main > nap, with a little work in between.
const cell = new Int32Array(new SharedArrayBuffer(4));

function nap() {
  Atomics.wait(cell, 0, 0, 20);
}

function work() {
  for (let i = 0; i < 20000; i++) cell[0] &= i;
}

function main() {
  for (let round = 0; ; round++) {
    nap();
    work();
    if (round === 3) require('fs').writeSync(1, 'ready\n');
  }
}

main();
