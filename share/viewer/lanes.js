// When the chosen time fell: all of it, and that of each busy thread or process.
import { State } from "./data.js";
import { definePickers } from "./pickers.js";
import { TIME_CLASSES, timeClassOf } from "./selection.js";
import { byId, element } from "./text.js";

/**
 * @typedef {Float64Array[]} Series by class of time, then by bucket
 * @typedef {{value: string, text: string, running: number, weight: number, series?: Series}} Lane
 */

const LANES_MAX = 8;
const BUSY_SHARE = 0.01;
const SVG = "http://www.w3.org/2000/svg";

/** @param {Series} series */
function tallestOf(series) {
  return Math.max(...series[0].map((_, bucket) => series.reduce((sum, of) => sum + of[bucket], 0)));
}

/**
 * Stacked bars, as one shape for each class.
 * @param {Series} series
 * @param {number} tallest
 */
function chart(series, tallest) {
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", `0 -100 ${series[0].length} 100`);
  picture.setAttribute("preserveAspectRatio", "none");
  const below = new Float64Array(series[0].length);
  series.forEach((of, timeClass) => {
    const bars = [...of].map((weight, bucket) => {
      const height = (100 * weight) / tallest;
      return weight ? `M${bucket} ${-(below[bucket] += height).toFixed(1)}h1v${height.toFixed(1)}h-1z` : "";
    }).join("");
    if (!bars) return;
    const shape = document.createElementNS(SVG, "path");
    shape.setAttribute("class", TIME_CLASSES[timeClass]);
    shape.setAttribute("d", bars);
    picture.append(shape);
  });
  return picture;
}

export class Lanes {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {Float64Array} weights by source
   * @param {import("./address.js").Go} go
   */
  constructor(profile, weights, go) {
    this.profile = profile;
    this.weights = weights;
    this.go = go;
    this.pickers = definePickers(profile);
    const list = /** @type {HTMLSelectElement} */ (byId("lanes-by"));
    list.addEventListener("change", () => go({ lanes: list.value }));
  }

  /**
   * Those that ran most come first. Each source is given its lane.
   * @param {import("./pickers.js").Picker} picker
   * @param {boolean[]} wanted
   */
  #gather({ id, text }, wanted) {
    /** @type {Map<string, Lane>} */
    const lanes = new Map();
    const ofSource = this.profile.sources.map((source, index) => {
      if (!wanted[index] || !this.weights[index]) return undefined;
      const lane = lanes.get(id(source)) ?? { value: id(source), text: text(source), running: 0, weight: 0 };
      lanes.set(lane.value, lane);
      lane.weight += this.weights[index];
      if (source.state === State.running) lane.running += this.weights[index];
      return lane;
    });
    const all = [...lanes.values()].sort((a, b) => b.running - a.running || b.weight - a.weight);
    const busy = all.filter((lane) => lane.weight >= BUSY_SHARE * all[0].weight);
    return { ofSource, count: all.length, busy };
  }

  /**
   * @param {string} by "process", "thread", or anything else for whichever tells more
   * @param {boolean[]} wanted by source
   */
  draw(by, wanted) {
    const { profile } = this;
    const processes = this.#gather(this.pickers.process, wanted);
    const field = by === "process" || (by !== "thread" && processes.busy.length > 1) ? "process" : "thread";
    const { ofSource, count, busy } = field === "process" ? processes : this.#gather(this.pickers.thread, wanted);
    const shown = count > 1 ? busy.slice(0, LANES_MAX) : [];
    const empty = () => TIME_CLASSES.map(() => new Float64Array(profile.bucketCount));
    const whole = empty();
    const serieses = shown.map((lane) => (lane.series = empty()));
    profile.rowSource.forEach((source, row) => {
      const lane = ofSource[source];
      if (!lane) return;
      const timeClass = timeClassOf(profile, row);
      for (let cell = profile.cellStart[row]; cell < profile.cellStart[row + 1]; cell++) {
        whole[timeClass][profile.cellBucket[cell]] += profile.cellWeight[cell];
        if (lane.series) lane.series[timeClass][profile.cellBucket[cell]] += profile.cellWeight[cell];
      }
    });

    const tallest = Math.max(...serieses.map(tallestOf));
    /** @type {HTMLSelectElement} */ (byId("lanes-by")).value = field;
    byId("overview").replaceChildren(chart(whole, tallestOf(whole)));
    byId("lanes").replaceChildren(...serieses.map((series) => element("div", "lane", chart(series, tallest))));
    byId("lane-names").replaceChildren(...shown.map(({ value, text }) => {
      const button = Object.assign(element("button", "", text), { title: `Only ${text}` });
      button.addEventListener("click", () => {
        this.go({ thread: [], [field]: [value] });
        byId(field).focus();
      });
      return button;
    }));
    byId("lanes-rest").textContent = shown.length && count > shown.length ? `and ${count - shown.length} more` : "";
  }
}
