// The timeline's axis and marks, and the range chosen on it by dragging or by typing.
import { byId, element, timeOfDay } from "./text.js";

const TICK_PIXELS = 110;

/**
 * The least of 1, 2 and 5 times a power of ten that is not below `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((digit) => digit * power >= least) ?? 10);
}

export class Timeline {
  #host = byId("timeline");
  #from = /** @type {HTMLInputElement} */ (byId("from"));
  #to = /** @type {HTMLInputElement} */ (byId("to"));

  /**
   * @param {import("./data.js").Profile} profile
   * @param {import("./address.js").Go} go
   */
  constructor(profile, go) {
    this.profile = profile;
    this.go = go;
    const traces = profile.traces.filter((trace) => !trace.base);
    // Summed traces are laid over each other, so they have no one time of day.
    this.trace = traces.length === 1 ? traces[0] : undefined;
    /** @type {import("./selection.js").Range} */
    this.range = { from: 0, to: profile.bucketCount };
    byId("when").hidden = byId("range").hidden = !traces.some((trace) => trace.seconds);
    this.#drawAxis();
    this.#markThrottling();
    this.#watchDrags();
    window.addEventListener("resize", () => this.#drawAxis());
    for (const input of [this.#from, this.#to]) {
      input.addEventListener("change", () => {
        this.show(this.#from.value, this.#to.value);
        this.#announce();
      });
    }
  }

  /** @param {number} bucket */
  #secondsAt(bucket) {
    return ((this.profile.firstBucket + bucket) * this.profile.bucketMs) / 1000;
  }

  /** @param {number} seconds */
  #bucketAt(seconds) {
    return (seconds * 1000) / this.profile.bucketMs - this.profile.firstBucket;
  }

  /**
   * Lays an element over those buckets.
   * @param {HTMLElement} mark
   * @param {number} from
   * @param {number} to
   */
  #place(mark, from, to) {
    mark.style.left = `${(100 * from) / this.profile.bucketCount}%`;
    mark.style.width = `${(100 * (to - from)) / this.profile.bucketCount}%`;
    return mark;
  }

  /**
   * Takes seconds as text. What is no number, or lies outside the trace, stands for its edge.
   * @param {string} from
   * @param {string} to
   */
  show(from, to) {
    const bucket = (/** @type {string} */ text) => Math.round(this.#bucketAt(text.trim() ? Number(text) : NaN));
    const [first, end] = [bucket(from), bucket(to)];
    this.#setRange(first < this.profile.bucketCount ? first : 0, end >= 0 ? end : Infinity);
  }

  #setRange(from = 0, to = Infinity) {
    const { bucketCount } = this.profile;
    from = Math.max(0, Math.min(from, bucketCount - 1));
    to = Math.max(from + 1, Math.min(to, bucketCount));
    this.range = { from, to };
    this.#place(byId("before"), 0, from).hidden = from === 0;
    this.#place(byId("after"), to, bucketCount).hidden = to === bucketCount;
    this.#from.value = String(this.#secondsAt(from));
    this.#to.value = String(this.#secondsAt(to));
    const started = this.trace?.started;
    byId("clock").textContent = started
      ? [from, to].map((bucket) => timeOfDay(started + 1000 * this.#secondsAt(bucket), 3)).join("-")
      : "";
  }

  #announce() {
    const { from, to } = this.range;
    this.go({ from: from ? this.#from.value : "", to: to < this.profile.bucketCount ? this.#to.value : "" });
  }

  #watchDrags() {
    const host = this.#host;
    /** @type {number | null} */
    let startX = null;
    const bucketUnder = (/** @type {number} */ x) => {
      const { left, width } = host.getBoundingClientRect();
      return ((x - left) / width) * this.profile.bucketCount;
    };
    const follow = (/** @type {PointerEvent} */ { clientX }) => {
      if (startX === null) return;
      // A click with no drag selects everything again.
      if (Math.abs(clientX - startX) < 3) return this.#setRange();
      const [from, to] = [Math.min(startX, clientX), Math.max(startX, clientX)].map(bucketUnder);
      this.#setRange(Math.round(from), Math.round(to));
    };
    const end = () => {
      if (startX !== null) this.#announce();
      startX = null;
    };
    host.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      startX = event.clientX;
      host.setPointerCapture(event.pointerId);
      follow(event);
    });
    host.addEventListener("pointermove", follow);
    host.addEventListener("pointerup", end);
    host.addEventListener("pointercancel", end);
  }

  #drawAxis() {
    const start = this.#secondsAt(0);
    const end = this.#secondsAt(this.profile.bucketCount);
    const step = roundStep((end - start) / Math.max(2, this.#host.clientWidth / TICK_PIXELS));
    const started = this.trace?.started;
    byId("axis").replaceChildren();
    for (let count = Math.ceil(start / step); count * step < end - step / 2; count++) {
      const tick = element("span", "", `${Number((count * step).toPrecision(6))} s`);
      const decimals = step < 10 ? Math.max(1, Math.min(3, -Math.floor(Math.log10(step)))) : 0;
      if (started) tick.append(element("time", "", timeOfDay(started + 1000 * count * step, decimals)));
      tick.style.left = `${(100 * (count * step - start)) / (end - start)}%`;
      byId("axis").append(tick);
    }
  }

  #markThrottling() {
    const stretches = this.trace?.verdict?.cpu_quota?.throttled_during;
    for (const stretch of Array.isArray(stretches) ? stretches.filter(Array.isArray) : []) {
      const mark = Object.assign(element("i", "throttled"), { title: "Throttled by its CPU quota" });
      byId("throttling").append(this.#place(mark, this.#bucketAt(stretch[0]), this.#bucketAt(stretch[1])));
    }
    byId("throttling").hidden = byId("throttling-name").hidden = !byId("throttling").children.length;
  }
}
