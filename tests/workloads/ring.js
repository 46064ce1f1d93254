// one, two and three call each other in turn, to ever new depths and with frames so large that the
// snapshot ends among them. So no stack has a function twice in a row.
const ballast = Array.from({ length: 100 }, (_, i) => i);

function spin() {
  let sum = 0;
  for (let i = 0; i < 50000; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function one(depth) { return (depth ? two(depth - 1, ...ballast) : spin()) + 1; }
function two(depth) { return (depth ? three(depth - 1, ...ballast) : spin()) + 1; }
function three(depth) { return (depth ? one(depth - 1, ...ballast) : spin()) + 1; }

for (let round = 0; ; round++) {
  one(round % 3 ? 1 : 40 + (round % 47));
  if (round === 3000) require('fs').writeSync(1, 'ready\n');
}
