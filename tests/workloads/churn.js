// Makes functions of one shape, runs each in every tier, deoptimises it and drops it, with frequent
// collections, so that their addresses are soon used again. Generation N is run by one of the lanes,
// L, and its frames are laneL > outer_L_N > inner_L_N.
// usage: node --allow-natives-syntax --expose-gc churn.js
const LANES = 10;
const GENERATIONS_PER_COLLECTION = 6;

const native = (name) => new Function('f', `%${name}(f)`);
const prepare = native('PrepareFunctionForOptimization');
const optimise = native('OptimizeFunctionOnNextCall');
const baseline = native('CompileBaseline');
const deoptimise = native('DeoptimizeFunction');

const lanes = Array.from({ length: LANES }, (_, lane) =>
  new Function(`return function lane${lane}(f, n, x, then) { return f(n, x, then) + 1; }`)());

function generate(name) {
  return new Function(`
    function inner_${name}(n, x, then) {
      then();
      let list = [];
      for (let i = 0; i < n; i++) {
        x = x * 0.5 + i;
        if (i % 64 === 0) list = [x, list.length];
      }
      return x + list.length;
    }
    return function outer_${name}(n, x, then) { return inner_${name}(n, x, then) + 1; };`)();
}

function nothing() {}

for (let generation = 0; ; generation++) {
  const lane = Math.floor(Math.random() * LANES);
  const outer = generate(`${lane}_${String(generation % 1e6).padStart(6, '0')}`);
  const run = lanes[lane];
  prepare(outer);
  run(outer, 20000, 1, nothing);
  baseline(outer);
  run(outer, 20000, 1, nothing);
  optimise(outer);
  run(outer, 400000, 1, nothing);
  run(outer, 100000, 1, () => deoptimise(outer));
  run(outer, 20000, '1', generation % GENERATIONS_PER_COLLECTION ? nothing : gc);
  if (generation === 20) require('fs').writeSync(1, 'ready\n');
}
