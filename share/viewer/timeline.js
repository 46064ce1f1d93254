// The timeline, and the range chosen on it by dragging or by typing.
import { TIME_CLASSES } from "./selection.js";
import { byId, element } from "./text.js";

const TICKS_MAX = 10;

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
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.profile = profile;
    /** @type {import("./selection.js").Range} */
    this.range = { from: 0, to: profile.bucketCount };
    this.#drawAxis();
    this.#watchDrags(onChange);
    for (const input of [this.#from, this.#to]) {
      input.addEventListener("change", () => {
        this.#readInputs();
        onChange();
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
   * @param {number} from
   * @param {number} to
   */
  setRange(from = 0, to = Infinity) {
    from = Math.max(0, Math.min(from, this.profile.bucketCount - 1));
    this.range = { from, to: Math.max(from + 1, Math.min(to, this.profile.bucketCount)) };
    this.#drawRange();
  }

  #readInputs() {
    const [from, to] = [this.#from, this.#to].map((input) =>
      input.value === "" ? undefined : Math.round(this.#bucketAt(input.valueAsNumber)));
    this.setRange(from, to);
  }

  /** @param {() => void} onChange */
  #watchDrags(onChange) {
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
      if (Math.abs(clientX - startX) < 3) return this.setRange();
      const [from, to] = [Math.min(startX, clientX), Math.max(startX, clientX)].map(bucketUnder);
      this.setRange(Math.round(from), Math.round(to));
    };
    const end = () => {
      if (startX !== null) onChange();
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
    const step = roundStep((end - start) / TICKS_MAX);
    for (let count = Math.ceil(start / step); count * step < end - step / 2; count++) {
      const tick = element("span", "", `${Number((count * step).toPrecision(6))} s`);
      tick.style.left = `${(100 * (count * step - start)) / (end - start)}%`;
      byId("axis").append(tick);
    }
  }

  #drawRange() {
    const { from, to } = this.range;
    const whole = to - from === this.profile.bucketCount;
    [...this.#host.children].forEach((column, bucket) => {
      column.className = whole ? "" : bucket >= from && bucket < to ? "inside" : "outside";
    });
    this.#from.value = String(this.#secondsAt(from));
    this.#to.value = String(this.#secondsAt(to));
  }

  /** @param {Float64Array[]} weights by class of time, then by bucket */
  draw(weights) {
    const buckets = [...weights[0].keys()];
    const tallest = Math.max(...buckets.map((bucket) => weights.reduce((sum, of) => sum + of[bucket], 0)));
    this.#host.replaceChildren(...buckets.map((bucket) => {
      const column = element("div");
      weights.forEach((of, timeClass) => {
        if (!of[bucket]) return;
        const bar = element("div", TIME_CLASSES[timeClass]);
        bar.style.height = `${(100 * of[bucket]) / tallest}%`;
        column.append(bar);
      });
      return column;
    }));
    this.#drawRange();
  }
}
