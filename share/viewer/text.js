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

/**
 * Of .NET's "RETURN [Assembly] Scope.Type::Method(PARAMETERS)" and Java's like, the type and the
 * method: in a narrow frame the rest would hide them.
 * @param {string} name
 */
export function methodText(name) {
  const dotnet = name.match(/\] (?:[^\s.[\]]+\.)*([^\s.[\]]+)(?:\[\S*\])?(::[^\s(]+)\(/);
  return dotnet ? dotnet[1] + dotnet[2] : name.match(/^\S+ (?:[\w$]+\.)*([\w$/]+\.[\w$<>]+)\(.*\)$/)?.[1] ?? name;
}

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function countText(count) {
  return GROUPED.format(count);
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
  return microseconds >= 1e3 ? `${(microseconds / 1e3).toFixed(1)} ms` : `${microseconds} µs`;
}

/**
 * @param {number} weight
 * @param {boolean} timed
 */
export function weightText(weight, timed) {
  return timed ? timeText(weight) : `${countText(weight)} ${weight === 1 ? "sample" : "samples"}`;
}
