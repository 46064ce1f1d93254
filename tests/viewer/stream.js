// Writes made-up recordings, so that a test knows every figure beforehand: a perf pipe stream, and
// a jitdump that names its frames.
import { writeFileSync } from "node:fs";

/**
 * @typedef {object} Sample
 * @property {number} ms
 * @property {(string | Buffer)[]} stack root first; KERNEL stands for a frame of the kernel
 * @property {string} [comm]
 * @property {number} [pid]
 * @property {number} [tid]
 * @property {number} [cpu]
 * @property {string} [event]
 * @property {number} [length] in milliseconds
 * @property {number} [period] in place of a length
 */

// Beyond any pid that Linux gives out.
export const PIDS = [5000001, 5000002];
export const KERNEL = "[kernel]";

const Record = { mmap: 1, comm: 3, sample: 9, attr: 64, round: 68, update: 78, feature: 80 };
const Field = { ip: 1, tid: 2, time: 4, chain: 32, cpu: 128, period: 256, identifier: 1 << 16 };
const SAMPLE_ID_ALL = 1 << 18;
const CONTEXT_KERNEL = -128;
const CONTEXT_USER = -512;
const CODE = 0x10000000;
const CODE_SIZE = 16;
const START_NS = 1e11;
const CLOCK_DATA = 29;
const WALL_START_NS = BigInt(Date.parse("2026-03-01T14:03:10Z")) * 1000000n;
/** @type {Record<string, number | undefined>} */
const SOFTWARE_EVENTS = { "cpu-clock": 0, "page-faults": 2, "offcpu-time": 10, "runqueue-time": 10 };

/** @param {number[]} values */
const u32 = (...values) => Buffer.from(Int32Array.from(values).buffer);
/** @param {(number | bigint)[]} values */
const u64 = (...values) => Buffer.from(BigInt64Array.from(values, BigInt).buffer);

/** @param {string | Buffer} name */
function padded(name) {
  const bytes = Buffer.from(name);
  return Buffer.concat([bytes], (bytes.length + 8) & ~7);
}

/**
 * @param {number} type
 * @param {number} misc
 * @param {Buffer[]} parts
 */
function record(type, misc, ...parts) {
  const bytes = Buffer.concat([u32(type, misc), ...parts]);
  bytes.writeUInt16LE(bytes.length, 6);
  return bytes;
}

/**
 * @param {string} name
 * @param {number} id
 * @param {number} fields
 */
function eventRecords(name, id, fields) {
  const period = name === "cpu-clock" ? 1e6 : 1;
  const attr = Buffer.concat([u32(1, 128), u64(SOFTWARE_EVENTS[name] ?? 9, period, fields, 0, SAMPLE_ID_ALL)], 128);
  return [record(Record.attr, 0, attr, u64(id)), record(Record.update, 0, u64(2, id), padded(name))];
}

/** @param {Map<string, number>} addresses by name, in Latin-1 */
function jitdump(addresses) {
  const loads = [...addresses].map(([name, address], index) => {
    const body = Buffer.concat([
      u64(1), u32(PIDS[0], PIDS[0]), u64(address, address, CODE_SIZE, index),
      Buffer.from(`${name}\0`, "latin1"), Buffer.alloc(CODE_SIZE),
    ]);
    return Buffer.concat([u32(0, body.length + 8), body]);
  });
  return Buffer.concat([u32(0x4a695444, 1, 40, 62, 0, PIDS[0]), u64(1, 0), ...loads]);
}

/**
 * @param {Sample["stack"]} stack
 * @param {Map<string, number>} addresses
 */
function chainOf(stack, addresses) {
  const user = stack.filter((name) => name !== KERNEL).map((name) => {
    const key = Buffer.from(name).toString("latin1");
    if (!addresses.has(key)) addresses.set(key, CODE + addresses.size * CODE_SIZE);
    return Number(addresses.get(key)) + CODE_SIZE / 2;
  });
  const kernel = stack.filter((name) => name === KERNEL).map(() => -0x7e000000);
  return [...(kernel.length ? [CONTEXT_KERNEL, ...kernel] : []), CONTEXT_USER, ...user.reverse()];
}

/**
 * Writes NAME.raw and NAME.dump.
 * @param {string} name
 * @param {Sample[]} samples
 */
export function writeRecording(name, samples) {
  const events = [...new Set(samples.map((sample) => sample.event ?? "cpu-clock"))];
  const hasCpu = samples[0].cpu !== undefined;
  const fields = Object.values(Field).reduce((all, field) => all | field) & ~(hasCpu ? 0 : Field.cpu);
  const cpuField = (cpu = 0) => (hasCpu ? u64(cpu) : u64());
  const trailer = Buffer.concat([u64(0, 0), cpuField(), u64(1)]);
  const records = [
    Buffer.from("PERFILE2"), u64(16),
    ...events.flatMap((event, index) => eventRecords(event, index + 1, fields)),
    record(Record.feature, 0, u64(CLOCK_DATA), u32(1, 1), u64(WALL_START_NS, START_NS)),
    record(Record.mmap, 1, u32(-1, 0), u64(-0x7f000000, 0x2000000, 0), padded("[kernel.kallsyms]_text"), trailer),
    ...[...new Set([...PIDS, ...samples.flatMap((sample) => sample.pid ?? [])])].map((pid) =>
      record(Record.mmap, 2, u32(pid, pid), u64(CODE, CODE, 0), padded("//anon"), trailer)),
  ];
  const addresses = new Map();
  const named = new Set();
  for (const sample of samples) {
    const { ms, stack, comm = "app", pid = PIDS[0], tid = pid, cpu, event = "cpu-clock", length = 1 } = sample;
    if (!named.has(tid)) records.push(record(Record.comm, 0, u32(pid, tid), padded(comm), trailer));
    named.add(tid);
    const chain = chainOf(stack, addresses);
    records.push(record(
      Record.sample, chain[0] === CONTEXT_KERNEL ? 1 : 2,
      u64(events.indexOf(event) + 1, chain[1]), u32(pid, tid), u64(START_NS + Math.round(ms * 1e6)), cpuField(cpu),
      u64(sample.period ?? Math.round(length * 1e6), chain.length, ...chain),
    ));
    if (records.length % 100 === 0) records.push(record(Record.round, 0));
  }
  writeFileSync(`${name}.raw`, Buffer.concat(records));
  writeFileSync(`${name}.dump`, jitdump(addresses));
}
