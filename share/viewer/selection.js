// Which of the profile's time is chosen, and the sums over it.
import { Kind, State } from "./data.js";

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
function timeClassOf(profile, row) {
  const { state } = profile.sources[profile.rowSource[row]];
  if (state !== State.running) return Kind.jit + state;
  return profile.functions[profile.frames[profile.pathStart[profile.rowPath[row] + 1] - 1]].kind;
}

/**
 * @param {Profile} profile
 * @param {boolean[]} wanted by source
 * @param {Range} range
 */
export function select(profile, wanted, range) {
  const { cellStart, cellBucket, cellWeight, rowSource } = profile;
  const inBase = profile.sources.map((source) => profile.traces[source.trace].base);
  const weight = new Float64Array(profile.rowCount);
  const baseWeight = new Float64Array(profile.rowCount);
  const timeline = TIME_CLASSES.map(() => new Float64Array(profile.bucketCount));
  const rows = [];
  let total = 0;
  let baseTotal = 0;
  for (let row = 0; row < profile.rowCount; row++) {
    if (!wanted[rowSource[row]]) continue;
    const base = inBase[rowSource[row]];
    const buckets = timeline[timeClassOf(profile, row)];
    let sum = 0;
    for (let cell = cellStart[row]; cell < cellStart[row + 1]; cell++) {
      const bucket = cellBucket[cell];
      if (!base) buckets[bucket] += cellWeight[cell];
      if (bucket >= range.from && bucket < range.to) sum += cellWeight[cell];
    }
    if (sum) rows.push(row);
    if (base) baseTotal += baseWeight[row] = sum;
    else total += weight[row] = sum;
  }
  return { rows, weight, baseWeight, total, baseTotal, timeline };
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
 * The weight of the stacks that hold a match, each counted once.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {boolean[]} matches
 */
export function matchedWeight(profile, selection, matches) {
  const { frames, pathStart, rowPath } = profile;
  let weight = 0;
  let baseWeight = 0;
  for (const row of selection.rows) {
    let at = pathStart[rowPath[row]];
    const end = pathStart[rowPath[row] + 1];
    while (at < end && !matches[frames[at]]) at++;
    if (at === end) continue;
    weight += selection.weight[row];
    baseWeight += selection.baseWeight[row];
  }
  return { weight, baseWeight };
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
