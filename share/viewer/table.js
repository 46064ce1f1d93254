// The sortable table of functions.
import { Kind } from "./data.js";
import { TIME_CLASSES, ownerOf } from "./selection.js";
import { byId, changeText, countText, element, methodText, percent, shareText, timeText } from "./text.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(func: number) => number | string} value by which it sorts
 * @property {(func: number) => HTMLElement} cell
 * @property {string} className
 */

const PAGE_ROWS = 50;

/**
 * Each function's own weight, and that of the stacks that hold it.
 * @param {import("./data.js").Profile} profile
 * @param {number[]} rows
 * @param {Float64Array} weights by row
 */
function tally(profile, rows, weights) {
  const { frames, pathStart, functions } = profile;
  const byPath = new Float64Array(profile.pathCount);
  for (const row of rows) byPath[profile.rowPath[row]] += weights[row];
  const self = new Float64Array(functions.length);
  const total = new Float64Array(functions.length);
  const lastPath = new Int32Array(functions.length).fill(-1);
  for (let path = 0; path < byPath.length; path++) {
    if (!byPath[path]) continue;
    const owner = ownerOf(profile, path);
    self[frames[owner]] += byPath[path];
    for (let at = pathStart[path]; at <= owner; at++) {
      if (lastPath[frames[at]] !== path) total[frames[at]] += byPath[path];
      lastPath[frames[at]] = path;
    }
  }
  return { self, total };
}

/**
 * @param {string} title
 * @param {(func: number) => number} value
 * @param {(value: number) => string} text
 * @returns {Column}
 */
function numberColumn(title, value, text) {
  return { title, value, className: "number", cell: (func) => element("td", "number", text(value(func))) };
}

/**
 * It sorts by the size of the change, whichever way that went.
 * @param {string} title
 * @param {(func: number) => number} change
 * @returns {Column}
 */
function changeColumn(title, change) {
  const cell = (/** @type {number} */ func) => {
    const way = Math.abs(change(func)) < 0.005 ? "" : change(func) > 0 ? "up" : "down";
    return element("td", `number ${way}`, changeText(change(func)));
  };
  return { title, value: (func) => Math.abs(change(func)), className: "number", cell };
}

export class FunctionTable {
  /** @type {Column[]} */
  #columns = [];
  /** @type {number[]} */
  #present = [];
  #sortedBy = 0;
  #descending = true;
  #limit = PAGE_ROWS;
  /** @type {boolean[] | null} by function */
  matches = null;

  /**
   * @param {import("./data.js").Profile} profile
   * @param {(func: number) => void} onPick
   */
  constructor(profile, onPick) {
    this.profile = profile;
    this.onPick = onPick;
    byId("more").addEventListener("click", () => {
      this.#limit *= 4;
      this.draw();
    });
  }

  /** @returns {Column[]} */
  #nameColumns() {
    const { functions } = this.profile;
    const nameCell = (/** @type {number} */ func) => {
      const { name, kind } = functions[func];
      const button = element("button", "", kind === Kind.jit ? methodText(name) : name);
      button.title = name;
      button.addEventListener("click", () => this.onPick(func));
      return element("td", "", element("i", `swatch ${TIME_CLASSES[functions[func].kind]}`), button);
    };
    const moduleCell = (/** @type {number} */ func) => element("td", "module", functions[func].module);
    return [
      { title: "Function", value: (func) => functions[func].name, className: "", cell: nameCell },
      { title: "Module", value: (func) => functions[func].module, className: "module", cell: moduleCell },
    ];
  }

  /** @param {import("./selection.js").Selection} selection */
  setSelection({ rows, weight, baseWeight, total, baseTotal }) {
    const { profile } = this;
    const now = tally(profile, rows, weight);
    const base = profile.compares ? tally(profile, rows, baseWeight) : now;
    const share = (/** @type {number} */ part) => shareText(part, total);
    const change = (/** @type {"self" | "total"} */ key) => (/** @type {number} */ func) =>
      percent(now[key][func], total) - percent(base[key][func], baseTotal);
    const self = numberColumn("Self", (func) => now.self[func], share);
    const withCallees = numberColumn("Total", (func) => now.total[func], share);
    const figures = profile.compares
      ? [
        changeColumn("Self change", change("self")),
        numberColumn("Base self", (func) => base.self[func], (part) => shareText(part, baseTotal)),
        self,
        changeColumn("Total change", change("total")),
        withCallees,
      ]
      : [
        self,
        withCallees,
        profile.timed
          ? numberColumn("Self time", (func) => now.self[func], timeText)
          : numberColumn("Samples", (func) => now.self[func], countText),
      ];
    this.#columns = [...figures, ...this.#nameColumns()];
    this.#present = [...profile.functions.keys()].filter(
      (func) => profile.functions[func].kind < Kind.wait && now.total[func] + base.total[func] > 0,
    );
    this.#present.sort((a, b) => now.total[b] - now.total[a]);
  }

  /**
   * @param {Column} column
   * @param {number} index
   */
  #heading(column, index) {
    const button = element("button", "", column.title);
    button.addEventListener("click", () => {
      this.#descending = index === this.#sortedBy ? !this.#descending : column.className === "number";
      this.#sortedBy = index;
      this.draw();
      byId("functions").querySelectorAll("button")[index].focus();
    });
    const cell = element("th", column.className, button);
    if (index === this.#sortedBy) cell.setAttribute("aria-sort", this.#descending ? "descending" : "ascending");
    return cell;
  }

  draw() {
    const { matches } = this;
    const { value } = this.#columns[this.#sortedBy];
    const sign = this.#descending ? -1 : 1;
    const sorted = this.#present
      .filter((func) => !matches || matches[func])
      .map((func) => ({ func, key: value(func) }))
      .sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)));
    const body = element("tbody");
    for (const { func } of sorted.slice(0, this.#limit)) {
      body.append(element("tr", "", ...this.#columns.map((column) => column.cell(func))));
    }
    const headings = this.#columns.map((column, index) => this.#heading(column, index));
    byId("functions").replaceChildren(element("thead", "", element("tr", "", ...headings)), body);
    byId("more").hidden = sorted.length <= this.#limit;
    byId("more").textContent = `Show more of ${countText(sorted.length)} functions`;
  }
}
