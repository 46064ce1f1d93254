// As ballast.c. Usage: node ballast.js MB FINAL_MB
const fs = require("fs");

const kept = [];
const heldMb = () => /RssAnon:\s+(\d+)/.exec(fs.readFileSync("/proc/self/status", "utf8"))[1] / 1024;
const take = () => kept.push(Buffer.alloc(1 << 20, 1));

function spin() {
    let sum = 0;
    for (let i = 0; i < 1e6; i++) sum = (sum * 31 + i) | 0;
    return sum;
}

function work() {
    for (const until = Date.now() + 200; Date.now() < until; ) spin();
}

work();
while (heldMb() < process.argv[2]) take();
fs.writeSync(1, "ready\n");
while (!fs.existsSync("grow")) work();
for (; heldMb() < process.argv[3]; work()) take();
fs.writeSync(1, "grown\n");
for (;;) work();
