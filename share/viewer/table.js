// The sortable table of functions.
import { Kind, State } from "./data.js";
import { TIME_CLASSES, ownerOf } from "./selection.js";
import { amountText, byId, changeText, countText, element, percent, shareText } from "./text.js";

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
    self[frames[ownerOf(profile, path)]] += byPath[path];
    for (let at = pathStart[path]; at < pathStart[path + 1]; at++) {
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
 * A narrow window leaves it out.
 * @param {Column} column
 * @returns {Column}
 */
function minor(column) {
  const cell = (/** @type {number} */ func) => {
    const made = column.cell(func);
    made.classList.add("minor");
    return made;
  };
  return { ...column, className: `${column.className} minor`, cell };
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
  #sort = "";
  #limit = PAGE_ROWS;
  /** @type {boolean[] | null} by function */
  matches = null;

  /**
   * @param {import("./data.js").Profile} profile
   * @param {(func: number) => void} onPick
   * @param {import("./address.js").Go} go
   */
  constructor(profile, onPick, go) {
    this.go = go;
    this.profile = profile;
    this.onPick = onPick;
    byId("more").addEventListener("click", () => {
      this.#limit *= 4;
      this.draw(this.#sort);
    });
  }

  /** @returns {Column[]} */
  #nameColumns() {
    const { functions } = this.profile;
    const nameCell = (/** @type {number} */ func) => {
      const { name, brief } = functions[func];
      const button = element("button", "", brief);
      button.title = name;
      button.addEventListener("click", () => this.onPick(func));
      return element("td", "", element("i", `swatch ${TIME_CLASSES[functions[func].kind]}`), button);
    };
    const moduleCell = (/** @type {number} */ func) => element("td", "module", functions[func].module);
    return [
      { title: "Function", value: (func) => functions[func].name, className: "", cell: nameCell },
      minor({ title: "Module", value: (func) => functions[func].module, className: "module", cell: moduleCell }),
    ];
  }

  /** @param {import("./selection.js").Selection} selection */
  setSelection(selection) {
    const { profile } = this;
    const { rows, weight, baseWeight, total, baseTotal, title, text, unit } = selection;
    const now = tally(profile, rows, weight);
    const base = profile.compares ? tally(profile, rows, baseWeight) : now;
    const share = (/** @type {number} */ part) => shareText(part, total);
    const change = (/** @type {"self" | "total"} */ key) => (/** @type {number} */ func) =>
      percent(now[key][func], total) - percent(base[key][func], baseTotal);
    const self = numberColumn(profile.timed ? "Self + waits" : "Self", (func) => now.self[func], share);
    const withCallees = numberColumn("Total", (func) => now.total[func], share);
    const stateColumn = (/** @type {string} */ name, /** @type {number} */ state) => {
      const inState = rows.filter((row) => profile.sources[profile.rowSource[row]].state === state);
      const totals = tally(profile, inState, weight).total;
      return numberColumn(name, (func) => totals[func], text);
    };
    let figures = [self, withCallees];
    if (profile.compares) {
      figures = [
        changeColumn("Self change", change("self")),
        minor(numberColumn("Base self", (func) => base.self[func], (part) => shareText(part, baseTotal))),
        minor(self),
        changeColumn("Total change", change("total")),
        minor(withCallees),
        numberColumn(`Base ${title}`, (func) => base.total[func], (part) => text(part, true)),
        numberColumn(`Total ${title}`, (func) => now.total[func], text),
      ];
    } else if (profile.timed) {
      figures.push(stateColumn("Running", State.running), stateColumn("Runnable", State.runnable),
        stateColumn("Blocked", State.blocked));
    } else {
      figures.push(numberColumn(`Self ${unit.endsWith("seconds") ? "time" : unit}`, (func) => now.self[func],
        (part) => amountText(part, unit)));
    }
    const [name, module] = this.#nameColumns();
    this.#columns = [name, ...figures, module];
    this.#present = [...profile.functions.keys()].filter(
      (func) => profile.functions[func].kind < Kind.wait && now.total[func] + base.total[func] > 0,
    );
    this.#present.sort((a, b) => now.total[b] - now.total[a]);
  }

  /** Figures begin with the greatest, and names with the first. */
  #order() {
    const column = this.#columns.find(({ title }) => title === this.#sort.replace(/^-/, ""));
    const reversed = Boolean(column) && this.#sort.startsWith("-");
    const by = column ?? this.#columns[1];
    return { by, reversed, descending: by.className.startsWith("number") !== reversed };
  }

  /**
   * @param {Column} column
   * @param {number} index
   */
  #heading(column, index) {
    const { by, reversed, descending } = this.#order();
    const button = element("button", "", column.title);
    button.addEventListener("click", () => {
      this.go({ sort: (column === by && !reversed ? "-" : "") + column.title });
      byId("functions").querySelectorAll("button")[index].focus();
    });
    const cell = element("th", column.className, button);
    if (column === by) cell.setAttribute("aria-sort", descending ? "descending" : "ascending");
    return cell;
  }

  /** @param {string} sort as the address has it */
  draw(sort) {
    this.#sort = sort;
    const { matches } = this;
    const { by: { value }, descending } = this.#order();
    const sign = descending ? -1 : 1;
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
