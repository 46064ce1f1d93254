// Unpacks the profile that lib/report/format/html.c writes into the page.

// As enum frame_kind and enum thread_state in lib/report/profile/profile.h.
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
 * @property {{throttled_during?: number[][]}} [cpu_quota]
 * @property {{cause?: string, fix?: string}[]} [problems]
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} brief
 * @property {string} module
 * @property {number} kind
 * @property {string} key stands for it in the address, also on a page that is made anew
 *
 * @typedef {object} Trace
 * @property {number} label a function
 * @property {boolean} base of a comparison
 * @property {number} seconds
 * @property {number} started in milliseconds since 1970; 0 if unknown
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
 * @property {number} root a function: the thread's name, or its group's
 * @property {number} steps of a cell's number, in one unit of weight
 * @property {number} ns of CPU time in one unit of weight; 0 if unknown
 * @property {number} event an index into the events
 *
 * @typedef {object} Packed
 * @property {boolean} timed it has waits
 * @property {boolean} roots stacks begin with their thread
 * @property {boolean} thinned the weights of rare stacks are estimates
 * @property {{name: string, unit: string}[]} events with units as in lib/report/profile/value.c
 * @property {(Omit<Trace, "verdict"> & {verdict: string})[]} traces
 * @property {[number, number, number, number, number, number, string, string, ...number[]][]} sources
 * @property {[string, number, number, string?][]} functions
 * @property {string[]} modules
 * @property {string[]} paths
 * @property {number} pathCount
 * @property {number} frameCount
 * @property {string[]} rows
 * @property {number} rowCount
 * @property {number} cellCount
 * @property {number} bucketMs
 * @property {number} firstBucket
 * @property {number} bucketCount
 *
 * @typedef {ReturnType<typeof unpackProfile>} Profile
 */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/** @param {string[]} pieces */
function numberReader(pieces) {
  const text = pieces.join("");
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
 * @param {Source[]} sources
 */
function unpackRows(packed, sources) {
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
      cellWeight[cell] = next() / sources[rowSource[row]].steps;
    }
    cellStart[row + 1] = cell;
  }
  return { rowSource, rowPath, cellStart, cellBucket, cellWeight };
}

/**
 * A method and its type alone: in a narrow frame the outer scopes would hide them.
 * @param {string} name
 */
function innermost(name) {
  const scopes = name.replace(/\[.*\](?=::)/, "").split("::");
  const last = scopes[0].split(".").slice(scopes.length > 1 ? -1 : -2).join(".");
  return [last, ...scopes.slice(1)].join("::");
}

/**
 * FNV-1a, as a signed 32-bit number.
 * @param {string} text
 */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash;
}

/** @param {Packed} packed */
export function unpackProfile(packed) {
  const { timed, roots, thinned, events, rowCount, pathCount, bucketMs, firstBucket, bucketCount } = packed;
  /** @type {Trace[]} */
  const traces = packed.traces.map((trace) => ({ ...trace, verdict: JSON.parse(trace.verdict) }));
  /** @type {Source[]} */
  const sources = packed.sources.map(
    ([trace, process, pid, tid, label, state, processName, container, root, steps, ns, event]) =>
      ({ trace, process, pid, tid, label, state, processName, container, root, steps, ns, event }),
  );
  /** @type {Func[]} */
  const functions = packed.functions.map(([name, moduleIndex, kind, short]) => {
    const module = packed.modules[moduleIndex];
    const key = (hashOf(`${kind}${module}/${name}`) >>> 0).toString(36);
    return { name, brief: short ? innermost(short) : name, module, kind, key };
  });
  const compares = traces.some((trace) => trace.base);
  return {
    timed, roots, thinned, events, rowCount, pathCount, bucketMs, firstBucket, bucketCount,
    traces, sources, functions, compares,
    sums: !compares && traces.length > 1,
    ...unpackPaths(packed),
    ...unpackRows(packed, sources),
  };
}
