// Which of the profile's time is chosen, and the sums over it.
import { Kind, State } from "./data.js";
import { amountText, weightText } from "./text.js";

/**
 * @typedef {import("./data.js").Profile} Profile
 * @typedef {ReturnType<typeof select>} Selection
 * @typedef {{from: number, to: number}} Range of buckets, without `to`
 */

// The classes that colour time. The first three are in the order of Kind.
export const TIME_CLASSES = ["native", "kernel", "jit", "blocked", "runnable"];

/**
 * @param {Profile} profile
 * @param {number} row
 * @returns {number} an index into TIME_CLASSES
 */
export function timeClassOf(profile, row) {
  const { state } = profile.sources[profile.rowSource[row]];
  if (state !== State.running) return Kind.jit + state;
  return profile.functions[profile.frames[profile.pathStart[profile.rowPath[row] + 1] - 1]].kind;
}

/**
 * @param {Profile} profile
 * @param {boolean[]} wanted by source
 * @param {Range} range
 * @param {string} unit
 */
export function select(profile, wanted, range, unit) {
  const { cellStart, cellBucket, cellWeight, rowSource, sources } = profile;
  const weight = new Float64Array(profile.rowCount);
  const baseWeight = new Float64Array(profile.rowCount);
  const rows = [];
  const totals = [0, 0];
  const times = [0, 0];
  for (let row = 0; row < profile.rowCount; row++) {
    if (!wanted[rowSource[row]]) continue;
    const source = sources[rowSource[row]];
    const side = Number(profile.traces[source.trace].base);
    let sum = 0;
    for (let cell = cellStart[row]; cell < cellStart[row + 1]; cell++) {
      if (cellBucket[cell] >= range.from && cellBucket[cell] < range.to) sum += cellWeight[cell];
    }
    if (sum) rows.push(row);
    (side ? baseWeight : weight)[row] = sum;
    totals[side] += sum;
    times[side] += sum * source.ns;
  }
  const hasTime = times[0] + times[1] > 0;
  /** @type {(part: number, ofBase?: boolean) => number} as CPU time, where that is known */
  const amount = (part, ofBase = false) => (hasTime && part ? (part * times[+ofBase]) / totals[+ofBase] : part);
  /** @type {(part: number, ofBase?: boolean) => string} */
  const text = (part, ofBase) => amountText(amount(part, ofBase), hasTime ? "nanoseconds" : unit);
  /** @type {(part: number, ofBase?: boolean) => string} the same with its unit's name */
  const fullText = (part, ofBase) => (hasTime ? text(part, ofBase) : weightText(part, unit));
  const title = hasTime || unit.endsWith("seconds") ? "time" : unit;
  return { rows, weight, baseWeight, total: totals[0], baseTotal: totals[1], unit, amount, text, fullText, title };
}

/**
 * Text that some name holds is taken literally; anything else is tried as a regular expression.
 * @param {Profile} profile
 * @param {string} query
 * @returns {boolean[]} by function
 */
export function matchFunctions(profile, query) {
  const matching = (/** @type {(name: string) => boolean} */ test) =>
    profile.functions.map((func) => func.kind !== Kind.label && test(func.name));
  const lower = query.toLowerCase();
  const literal = matching((name) => name.toLowerCase().includes(lower));
  if (literal.includes(true)) return literal;
  try {
    const pattern = new RegExp(query, "i");
    return matching((name) => pattern.test(name));
  } catch {
    return literal;
  }
}

/**
 * Where in `frames` a path's own time belongs. For a wait that is the user code that waited, as
 * in `collect view`: every wait ends in the same few frames of the scheduler.
 * @param {Profile} profile
 * @param {number} path
 */
export function ownerOf({ frames, functions, pathStart }, path) {
  const leaf = pathStart[path + 1] - 1;
  if (functions[frames[leaf]].kind !== Kind.wait) return leaf;
  let at = leaf - 1;
  while (at >= pathStart[path] && functions[frames[at]].kind === Kind.kernel) at--;
  return at >= pathStart[path] ? at : leaf - 1;
}
