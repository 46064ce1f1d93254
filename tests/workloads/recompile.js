// Compiles and runs new functions for ever, beside one that was compiled at the start.
// Run it with --expose-gc --no-compilation-cache, so that their addresses are used again.
let sink = 0;

function veteran(x) { for (let i = 0; i < 200000; i++) x = (Math.imul(x, 31) + i) | 0; return x; }

function round(n) {
  const name = `fresh_${n}_${'x'.repeat(400)}`;
  const made = new Function(`return function ${name}(x) { return x + ${n}; }`)();
  sink = made(n % 20 ? sink : veteran(sink));
}

setInterval(gc, 1000);

let rounds = 0;
setInterval(() => { for (let i = 0; i < 20; i++) round(rounds++); }, 10);
