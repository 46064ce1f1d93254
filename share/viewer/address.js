// The page's whole state, and its place in the address after the "#".

/**
 * @typedef {object} View
 * @property {string} event
 * @property {string[]} trace
 * @property {string[]} process
 * @property {string[]} thread
 * @property {string} lanes "process", "thread", or "" for whichever tells more
 * @property {string} from seconds
 * @property {string} to
 * @property {string} invert each of these two is "1" or ""
 * @property {string} base widths are those of the base
 * @property {string} zoom the keys of the frames down to it, with dots between
 * @property {string} search
 * @property {string} chosen a function's key
 * @property {string} sort a column's title, after "-" for the other direction
 * @property {string} theme "dark", "light", or "" for the system's
 *
 * @typedef {(changes: Partial<View>, amends?: boolean) => void} Go
 */

/** @type {View} */
export const START = {
  event: "", trace: [], process: [], thread: [], lanes: "", from: "", to: "", invert: "", base: "",
  zoom: "", search: "", chosen: "", sort: "", theme: "",
};

/**
 * Any text may stand in a field: each part of the page passes over what it does not know.
 * @returns {View}
 */
export function readAddress() {
  const given = new URLSearchParams(window.location.hash.slice(1));
  return /** @type {View} */ (Object.fromEntries(Object.entries(START).map(([field, empty]) =>
    [field, Array.isArray(empty) ? given.getAll(field) : given.get(field) ?? ""])));
}

/**
 * @param {View} view
 * @param {boolean} amends it takes the place of the last step, so that Back undoes both
 */
export function writeAddress(view, amends) {
  const fields = Object.entries(view).flatMap(([field, values]) =>
    [values].flat().filter(Boolean).map((value) => [field, value]));
  const hash = `#${new URLSearchParams(fields)}`;
  if (hash === (window.location.hash || "#")) return;
  try {
    window.history[amends ? "replaceState" : "pushState"](null, "", hash);
  } catch {
    // A sandboxed frame has no history, and the page works without it.
  }
}
