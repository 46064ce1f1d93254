// Figures as text, and elements. Names reach the page only as text nodes, never as markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} [className]
 * @param {(string | Node)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function countText(count) {
  return GROUPED.format(count > 0 && count < 10 ? Number(count.toPrecision(2)) : Math.round(count));
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return whole ? (100 * part) / whole : 0;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole) {
  return `${percent(part, whole).toFixed(2)}%`;
}

/** @param {number} points */
export function changeText(points) {
  const size = Math.abs(points).toFixed(2);
  return `${size === "0.00" ? "" : points > 0 ? "+" : "-"}${size}%`;
}

/** @param {number} microseconds */
export function timeText(microseconds) {
  if (microseconds >= 1e6) return `${(microseconds / 1e6).toFixed(2)} s`;
  return microseconds >= 1e3 ? `${(microseconds / 1e3).toFixed(1)} ms` : `${countText(microseconds)} µs`;
}

/** @param {number} bytes */
function sizeText(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${" KMGT"[power]}iB` : `${countText(bytes)} B`;
}

/**
 * A weight with no word for what it counts.
 * @param {number} weight
 * @param {string} unit
 */
export function amountText(weight, unit) {
  if (unit.endsWith("seconds")) return timeText(unit === "nanoseconds" ? weight / 1000 : weight);
  return unit === "bytes" ? sizeText(weight) : countText(weight);
}

/**
 * @param {number} weight
 * @param {string} unit
 */
export function weightText(weight, unit) {
  const amount = amountText(weight, unit);
  if (unit !== "samples" && unit !== "events") return amount;
  return `${amount} ${amount === "1" ? unit.slice(0, -1) : unit}`;
}

/**
 * In the reader's time zone.
 * @param {number} ms since 1970
 * @param {number} decimals of a second
 */
export function timeOfDay(ms, decimals) {
  const date = new Date(ms);
  const fraction = String(date.getMilliseconds()).padStart(3, "0").slice(0, decimals);
  return date.toTimeString().slice(0, 8) + (decimals ? `.${fraction}` : "");
}

const COPIED_MS = 1500;

/**
 * Plain HTTP has no navigator.clipboard, so this copies as a selection would be.
 * @param {string} text
 * @param {HTMLElement} button which then says so
 */
export function copyText(text, button) {
  const give = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", give);
  button.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
  document.removeEventListener("copy", give);
  window.setTimeout(() => (button.textContent = "Copy name"), COPIED_MS);
}
