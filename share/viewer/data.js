// Unpacks the profile that tools/stackfmt/html.c writes into the page.

// As enum frame_kind and enum thread_state in lib/profile/profile.h.
export const Kind = { native: 0, kernel: 1, jit: 2, wait: 3, label: 4 };
export const State = { running: 0, blocked: 1, runnable: 2 };

/**
 * @typedef {object} Verdict
 * @property {number} [samples]
 * @property {number} [lost]
 * @property {number} [named_percent]
 * @property {number} [whole_stack_percent]
 * @property {string} [recorder]
 * @property {string} [host]
 * @property {{cause?: string, fix?: string}[]} [problems]
 *
 * @typedef {{name: string, module: string, kind: number}} Func
 *
 * @typedef {object} Trace
 * @property {number} label a function
 * @property {boolean} base of a comparison
 * @property {number} seconds
 * @property {number} samples
 * @property {string} event
 * @property {Verdict | null} verdict
 *
 * @typedef {object} Source one thread in one state
 * @property {number} trace
 * @property {number} process
 * @property {number} pid
 * @property {number} tid
 * @property {number} label a function
 * @property {number} state
 * @property {string} processName
 * @property {string} container
 *
 * @typedef {object} Packed
 * @property {boolean} timed weights are microseconds, not samples
 * @property {(Omit<Trace, "verdict"> & {verdict: string})[]} traces
 * @property {[number, number, number, number, number, number, string, string][]} sources
 * @property {[string, number, number][]} functions
 * @property {string[]} modules
 * @property {string} paths
 * @property {number} pathCount
 * @property {number} frameCount
 * @property {string} rows
 * @property {number} rowCount
 * @property {number} cellCount
 * @property {number} bucketMs
 * @property {number} firstBucket
 * @property {number} bucketCount
 *
 * @typedef {ReturnType<typeof unpackProfile>} Profile
 */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** @param {string} text */
function numberReader(text) {
  const values = new Uint8Array(128);
  [...DIGITS].forEach((digit, value) => (values[digit.charCodeAt(0)] = value));
  let at = 0;
  return () => {
    let number = 0;
    for (let scale = 1; ; scale *= 32) {
      const digit = values[text.charCodeAt(at++)];
      number += (digit & 31) * scale;
      if (!(digit & 32)) return number;
    }
  };
}

/**
 * Path p is frames[pathStart[p]] up to frames[pathStart[p + 1]], root first.
 * @param {Packed} packed
 */
function unpackPaths(packed) {
  const next = numberReader(packed.paths);
  const frames = new Int32Array(packed.frameCount);
  const pathStart = new Int32Array(packed.pathCount + 1);
  for (let path = 0, end = 0; path < packed.pathCount; path++) {
    const shared = next();
    for (let level = 0; level < shared; level++) frames[end++] = frames[pathStart[path - 1] + level];
    for (let more = next(); more > 0; more--) frames[end++] = next();
    pathStart[path + 1] = end;
  }
  return { frames, pathStart };
}

/**
 * A row is one source's time on one path. Its cells say when that time fell.
 * @param {Packed} packed
 */
function unpackRows(packed) {
  const next = numberReader(packed.rows);
  const rowSource = new Int32Array(packed.rowCount);
  const rowPath = new Int32Array(packed.rowCount);
  const cellStart = new Int32Array(packed.rowCount + 1);
  const cellBucket = new Uint16Array(packed.cellCount);
  const cellWeight = new Float64Array(packed.cellCount);
  for (let row = 0, cell = 0; row < packed.rowCount; row++) {
    rowSource[row] = next();
    rowPath[row] = next();
    for (let more = next(); more > 0; more--, cell++) {
      cellBucket[cell] = next();
      cellWeight[cell] = next();
    }
    cellStart[row + 1] = cell;
  }
  return { rowSource, rowPath, cellStart, cellBucket, cellWeight };
}

/** @param {Packed} packed */
export function unpackProfile(packed) {
  const { timed, rowCount, pathCount, bucketMs, firstBucket, bucketCount } = packed;
  /** @type {Trace[]} */
  const traces = packed.traces.map((trace) => ({ ...trace, verdict: JSON.parse(trace.verdict) }));
  /** @type {Source[]} */
  const sources = packed.sources.map(
    ([trace, process, pid, tid, label, state, processName, container]) =>
      ({ trace, process, pid, tid, label, state, processName, container }),
  );
  /** @type {Func[]} */
  const functions = packed.functions.map(
    ([name, module, kind]) => ({ name, module: packed.modules[module], kind }),
  );
  const compares = traces.some((trace) => trace.base);
  return {
    timed, rowCount, pathCount, bucketMs, firstBucket, bucketCount,
    traces, sources, functions, compares,
    sums: !compares && traces.length > 1,
    ...unpackPaths(packed),
    ...unpackRows(packed),
  };
}
