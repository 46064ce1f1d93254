// The pickers of traces, processes and threads. Each lists what those before it leave, and takes
// several choices. A choice is a name, or "#" and the ids of one.
import { byId, countText, element, shareText } from "./text.js";

/**
 * @typedef {import("./data.js").Source} Source
 *
 * @typedef {object} Picker
 * @property {"trace" | "process" | "thread"} field
 * @property {(source: Source) => string} name
 * @property {(source: Source) => string} id
 * @property {(source: Source) => string} text of the one with that id
 *
 * @typedef {{value: string, text: string, weight: number, ids: Set<string>}} Choice
 */

const SHORT_ID = 12;
const SINGLES_MAX = 300;

/**
 * Ids differ between the two sides of a comparison, so there names stand for them.
 * @param {import("./data.js").Profile} profile
 * @returns {Record<Picker["field"], Picker>}
 */
export function definePickers({ compares, functions, sums, traces }) {
  /** @type {(source: Source) => string} */
  const origin = ({ trace }) => (sums ? functions[traces[trace].label].name : "");
  /** @type {(source: Source) => string} */
  const processName = (source) => source.processName || "?";
  /** @type {(source: Source) => string} */
  const threadName = ({ label }) => functions[label].name;
  const byName = (/** @type {Picker["name"]} */ name) => (compares ? { id: name, text: name } : {});
  return {
    trace: { field: "trace", name: origin, id: origin, text: origin },
    process: {
      field: "process",
      name: processName,
      id: ({ trace, pid, process }) => `#${pid}.${trace}.${process}`,
      text: (source) => [`${processName(source)} (${source.pid})`, source.container.slice(0, SHORT_ID), origin(source)]
        .filter(Boolean).join(" in "),
      ...byName(processName),
    },
    thread: {
      field: "thread",
      name: threadName,
      id: ({ trace, process, tid, label }) => `#${tid}.${trace}.${process}.${label}`,
      text: (source) => `${threadName(source)} (${source.tid})`,
      ...byName(threadName),
    },
  };
}

export class Pickers {
  /** @type {Map<string, Choice[]>} by field */
  #choices = new Map();

  /**
   * @param {import("./data.js").Profile} profile
   * @param {import("./address.js").Go} go
   */
  constructor(profile, go) {
    this.sources = profile.sources;
    this.go = go;
    this.pickers = Object.values(definePickers(profile));
    this.weights = new Float64Array(profile.sources.length);
    profile.rowSource.forEach((source, row) => {
      if (profile.traces[profile.sources[source].trace].base) return;
      for (let cell = profile.cellStart[row]; cell < profile.cellStart[row + 1]; cell++) {
        this.weights[source] += profile.cellWeight[cell];
      }
    });
    byId("trace-picker").hidden = !profile.sums;
    byId("process-picker").hidden = byId("thread-picker").hidden = !profile.roots;
  }

  /**
   * Shows the view's choices, and says by source whether they leave it.
   * @param {import("./address.js").View} view
   * @param {number} event
   */
  show(view, event) {
    let wanted = this.sources.map((source) => source.event === event);
    const whole = this.weights.reduce((sum, weight, index) => sum + (wanted[index] ? weight : 0), 0);
    for (const picker of this.pickers) {
      const choices = this.#list(picker, wanted);
      const chosen = new Set(view[picker.field].filter((value) => choices.some((choice) => choice.value === value)));
      this.#choices.set(picker.field, choices);
      this.#draw(picker, [...chosen], whole);
      wanted = this.sources.map((source, index) =>
        wanted[index] && (!chosen.size || chosen.has(picker.name(source)) || chosen.has(picker.id(source))));
    }
    return wanted;
  }

  /**
   * Names, heaviest first, and then each one alone. Those have no `ids`.
   * @param {Picker} picker
   * @param {boolean[]} wanted
   */
  #list({ name, id, text }, wanted) {
    /** @type {Map<string, Choice>[]} */
    const [names, singles] = [new Map(), new Map()];
    this.sources.forEach((source, index) => {
      if (!wanted[index] || !this.weights[index]) return;
      const [named, single] = [names, singles].map((choices) => {
        const value = choices === names ? name(source) : id(source);
        const choice = choices.get(value) ?? { value, text: text(source), weight: 0, ids: new Set() };
        choices.set(value, choice);
        choice.weight += this.weights[index];
        return choice;
      });
      named.ids.add(single.value);
      if (named.ids.size > 1) named.text = `${named.value} (all ${countText(named.ids.size)})`;
    });
    return [names, singles].flatMap((choices) => [...choices.values()].sort((a, b) => b.weight - a.weight));
  }

  /**
   * A list for each choice, and a button that adds the heaviest name that is left.
   * @param {Picker} picker
   * @param {string[]} chosen
   * @param {number} whole
   */
  #draw({ field }, chosen, whole) {
    const choices = this.#choices.get(field) ?? [];
    const names = choices.filter((choice) => choice.ids.size);
    const shared = new Set(names.flatMap(({ ids }) => (ids.size > 1 ? [...ids] : [])));
    const singles = choices.filter(({ value, ids }) => !ids.size && (shared.has(value) || chosen.includes(value)))
      .filter(({ value }, place) => value.startsWith("#") && (place < SINGLES_MAX || chosen.includes(value)));
    const option = (/** @type {Choice} */ { text, weight, value }) =>
      new Option(`${text}: ${shareText(weight, whole)}`, value);
    const fields = this.pickers.map((picker) => picker.field);
    const later = fields.slice(fields.indexOf(field) + 1);
    const choose = (/** @type {string[]} */ values, /** @type {number} */ place) => {
      this.go({ ...Object.fromEntries(later.map((other) => [other, []])), [field]: values.filter(Boolean) });
      const lists = byId(`${field}-lists`).querySelectorAll("select");
      lists[Math.min(place, lists.length - 1)].focus();
    };

    const lists = (chosen.length ? chosen : [""]).map((value, place) => {
      const all = names.reduce((count, { ids }) => count + ids.size, 0);
      const first = new Option(chosen.length > 1 ? "(remove)" : `All (${countText(all)})`, "");
      const others = (/** @type {Choice[]} */ some) =>
        some.filter((choice) => choice.value === value || !chosen.includes(choice.value)).map(option);
      const list = /** @type {HTMLSelectElement} */ (element("select", "", first, ...others(names)));
      const group = Object.assign(element("optgroup", "", ...others(singles)), { label: "One alone" });
      if (singles.length) list.append(group);
      list.value = value;
      if (place) list.ariaLabel = `Another ${field}`;
      else list.id = field;
      list.addEventListener("change", () =>
        choose([...chosen.slice(0, place), list.value, ...chosen.slice(place + 1)], place));
      return list;
    });
    const next = chosen.length ? names.find(({ value }) => !chosen.includes(value)) : undefined;
    const add = element("button", "", "+");
    Object.assign(add, { id: `add-${field}`, hidden: !next, title: `Add a ${field}` });
    add.addEventListener("click", () => choose([...chosen, next?.value ?? ""], chosen.length));
    byId(`${field}-lists`).replaceChildren(...lists, add);
  }
}
