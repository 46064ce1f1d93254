// The chosen function: its whole name, with its callers and its callees side by side.
import { Kind } from "./data.js";
import { byId, copyText, element, percent, shareText } from "./text.js";

/** @typedef {Map<number, number[]>} Sums by function: the weight, and the base's */

const NEIGHBOURS_MAX = 12;
const NOBODY = -1;

/**
 * A stack counts once for each function that is next to `func` in it.
 * @param {import("./data.js").Profile} profile
 * @param {import("./selection.js").Selection} selection
 * @param {number} func
 */
function neighboursOf({ frames, pathStart, rowPath }, selection, func) {
  /** @type {Sums[]} */
  const [callers, callees] = [new Map(), new Map()];
  const whole = [0, 0];
  for (const row of selection.rows) {
    const stack = frames.subarray(pathStart[rowPath[row]], pathStart[rowPath[row] + 1]);
    if (!stack.includes(func)) continue;
    const add = (/** @type {number[]} */ [weight, base] = [0, 0]) =>
      [weight + selection.weight[row], base + selection.baseWeight[row]];
    const places = [...stack.keys()].filter((at) => stack[at] === func);
    for (const sums of [callers, callees]) {
      const others = new Set(places.map((at) => stack[sums === callers ? at - 1 : at + 1] ?? NOBODY));
      for (const other of others) sums.set(other, add(sums.get(other)));
    }
    [whole[0], whole[1]] = add(whole);
  }
  return { callers, callees, whole };
}

export class Neighbours {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {(func: number) => void} choose
   */
  constructor(profile, choose) {
    this.profile = profile;
    this.choose = choose;
    byId("unchoose").addEventListener("click", () => choose(NOBODY));
    byId("copy-chosen").addEventListener("click", () =>
      copyText(byId("chosen-name").textContent ?? "", byId("copy-chosen")));
  }

  /**
   * @param {import("./selection.js").Selection} selection
   * @param {number} func
   */
  show(selection, func) {
    const { profile } = this;
    byId("chosen").hidden = func === NOBODY;
    if (func === NOBODY) return;
    const { callers, callees, whole } = neighboursOf(profile, selection, func);
    const { name, module } = profile.functions[func];
    byId("chosen-name").textContent = name;
    byId("chosen-figures").textContent = [
      `${selection.fullText(whole[0])}, ${shareText(whole[0], selection.total)}`,
      profile.compares && `base ${selection.fullText(whole[1], true)}, ${shareText(whole[1], selection.baseTotal)}`,
      module,
    ].filter(Boolean).join(" · ");
    this.#list("callers", callers, "(no caller)", selection, whole[0]);
    this.#list("callees", callees, "(its own code)", selection, whole[0]);
  }

  /**
   * @param {string} id
   * @param {Sums} sums
   * @param {string} nobody
   * @param {import("./selection.js").Selection} selection
   * @param {number} whole
   */
  #list(id, sums, nobody, selection, whole) {
    const sorted = [...sums].sort(([, a], [, b]) => b[0] - a[0] || b[1] - a[1]);
    const items = sorted.slice(0, NEIGHBOURS_MAX).map(([func, [weight, base]]) => {
      const other = this.profile.functions[func];
      const isCode = other && other.kind < Kind.wait;
      const name = element(isCode ? "button" : "span", "name", other?.brief ?? nobody);
      name.title = other?.name ?? "";
      if (isCode) name.addEventListener("click", () => this.choose(func));
      const amount = (this.profile.compares ? `${selection.text(base, true)} to ` : "") + selection.text(weight);
      const share = element("span", "share", shareText(weight, whole));
      const item = element("li", "", name, element("span", "", amount), share);
      item.style.setProperty("--share", `${percent(weight, whole)}%`);
      return item;
    });
    const rest = sorted.length - items.length;
    byId(id).replaceChildren(...items, rest ? element("li", "", `and ${rest} more`) : "");
  }
}
