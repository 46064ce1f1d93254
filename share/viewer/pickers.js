// The pickers of a trace, a process and a thread. Each lists what those before it leave.
import { byId, shareText } from "./text.js";

/**
 * @typedef {object} Picker
 * @property {HTMLSelectElement} list
 * @property {(source: import("./data.js").Source) => string} key
 * @property {(source: import("./data.js").Source) => string} text
 */

const SHORT_ID = 12;

/**
 * Ids differ between the two sides of a comparison, so there names stand for them.
 * @param {import("./data.js").Profile} profile
 * @returns {Picker[]}
 */
function definePickers({ compares, functions, sums, traces }) {
  const list = (/** @type {string} */ id) => /** @type {HTMLSelectElement} */ (byId(id));
  const origin = (/** @type {number} */ trace) => functions[traces[trace].label].name;
  return [
    { list: list("origin"), key: ({ trace }) => `#${sums ? trace : 0}`, text: ({ trace }) => origin(trace) },
    {
      list: list("process"),
      key: ({ trace, process, processName }) => `#${compares ? processName : `${trace}/${process}`}`,
      text: ({ trace, pid, processName, container }) => compares
        ? processName
        : [`${processName} (${pid})`, container.slice(0, SHORT_ID), sums && origin(trace)]
          .filter(Boolean).join(" in "),
    },
    {
      list: list("thread"),
      key: ({ trace, process, tid, label }) => `#${compares ? label : `${trace}/${process}/${tid}/${label}`}`,
      text: ({ tid, label }) => functions[label].name + (compares ? "" : ` (${tid})`),
    },
  ];
}

export class Pickers {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.sources = profile.sources;
    this.pickers = definePickers(profile);
    this.weights = new Float64Array(profile.sources.length);
    profile.rowSource.forEach((source, row) => {
      if (profile.traces[profile.sources[source].trace].base) return;
      for (let cell = profile.cellStart[row]; cell < profile.cellStart[row + 1]; cell++) {
        this.weights[source] += profile.cellWeight[cell];
      }
    });
    this.pickers.forEach((picker, index) => picker.list.addEventListener("change", () => {
      this.reset(index + 1);
      onChange();
    }));
    byId("origin").closest("label")?.toggleAttribute("hidden", !profile.sums);
    this.reset();
  }

  /** By source: whether the first `count` pickers leave it. */
  wanted(count = this.pickers.length) {
    const chosen = this.pickers.slice(0, count).map(({ list, key }) => ({ value: list.value, key }));
    return this.sources.map((source) => chosen.every(({ value, key }) => !value || value === key(source)));
  }

  /** Lists the choices again from this picker on, heaviest first, with all of them chosen. */
  reset(first = 0) {
    const wanted = this.wanted(first);
    const whole = this.weights.reduce((sum, weight) => sum + weight, 0);
    for (const { list, key, text } of this.pickers.slice(first)) {
      /** @type {Map<string, {text: string, weight: number}>} */
      const choices = new Map();
      this.sources.forEach((source, index) => {
        if (!wanted[index] || !this.weights[index]) return;
        const weight = (choices.get(key(source))?.weight ?? 0) + this.weights[index];
        choices.set(key(source), { text: text(source), weight });
      });
      list.replaceChildren(new Option(`All (${choices.size})`, ""));
      for (const [value, choice] of [...choices].sort((a, b) => b[1].weight - a[1].weight)) {
        list.append(new Option(`${choice.text}: ${shareText(choice.weight, whole)}`, value));
      }
    }
  }
}
