// Works at a given depth, and prints its rounds for each second of its own CPU time, ten times a
// second.
// usage: pace.js DEPTH
function work(x) {
  const parts = [];
  for (let i = 0; i < 1000; i++) parts.push({ key: (x = (Math.imul(x, 31) + i) | 0) });
  return parts.filter((part) => part.key & 1).length;
}

function used() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function pace() {
  for (;;) {
    const began = used();
    let rounds = 0;
    for (const end = Date.now() + 100; Date.now() < end; rounds++) work(rounds);
    require('fs').writeSync(1, `${Math.round(rounds / (used() - began))}\n`);
  }
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : pace();
}

descend(Number(process.argv[2]));
