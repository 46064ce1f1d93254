// The top of the page: what was recorded, and the verdict on it.
import { TIME_CLASSES } from "./selection.js";
import { byId, countText, element } from "./text.js";

const GOOD_PERCENT = 95;
const TITLE_NAMES_MAX = 3;

/** @param {(string | undefined)[]} values */
function distinct(values) {
  const names = [...new Set(values.filter(Boolean))];
  const hidden = names.length - TITLE_NAMES_MAX;
  return names.slice(0, TITLE_NAMES_MAX).join(", ") + (hidden > 0 ? ` and ${hidden} more` : "");
}

/**
 * "2026-03-01 14:03:10 GMT+1", in the reader's time zone.
 * @param {number} ms since 1970
 */
function dateText(ms) {
  return new Date(ms).toLocaleString("sv-SE", { timeZoneName: "shortOffset" }).replace("\u2212", "-");
}

/** @param {import("./data.js").Verdict[]} verdicts */
function showFigures(verdicts) {
  const sum = (/** @type {(verdict: import("./data.js").Verdict) => number | undefined} */ figure) =>
    verdicts.reduce((total, verdict) => total + (Number(figure(verdict)) || 0), 0);
  const samples = sum((verdict) => verdict.samples);
  if (!samples) return;
  const share = (/** @type {"named_percent" | "whole_stack_percent"} */ key, /** @type {string} */ text) => {
    const mean = sum((verdict) => Number(verdict[key]) * Number(verdict.samples)) / samples;
    // Rounded down, so that 100% means every sample.
    return element("li", mean < GOOD_PERCENT ? "poor" : "", `${Math.floor(mean * 10 + 1e-6) / 10}% ${text}`);
  };
  const lost = sum((verdict) => verdict.lost);
  byId("figures").append(
    share("named_percent", "named"),
    share("whole_stack_percent", "whole stacks"),
    element("li", lost ? "poor" : "", `${countText(lost)} lost`),
  );
}

/** @param {import("./data.js").Profile} profile */
function showProblems({ traces, functions }) {
  /** @type {Map<string, {cause: string, fix?: string, origins: string[]}>} */
  const problems = new Map();
  for (const { verdict, label } of traces) {
    for (const problem of Array.isArray(verdict?.problems) ? verdict.problems : []) {
      const cause = String(problem?.cause ?? "");
      const origins = [...(problems.get(cause)?.origins ?? []), functions[label].name];
      problems.set(cause, { cause, fix: problem?.fix, origins });
    }
  }
  for (const { cause, fix, origins } of problems.values()) {
    const heading = element("b", "", traces.length > 1 ? `${distinct(origins)}: ${cause}` : cause);
    byId("problems").append(element("li", "", heading, fix ? `fix: ${fix}` : ""));
  }
}

/** @param {import("./data.js").Profile} profile */
export function showSummary(profile) {
  const traces = profile.traces.filter((trace) => !trace.base);
  const bases = profile.traces.filter((trace) => trace.base);
  const names = (/** @type {typeof traces} */ some) =>
    distinct(some.map((trace) => profile.functions[trace.label].name));
  const title = names(traces) + (bases.length ? ` against ${names(bases)}` : "");
  document.title = `${title} - perfpipe`;
  byId("title").textContent = title;

  const verdicts = traces.flatMap((trace) => trace.verdict ?? []);
  const hosts = distinct(verdicts.map((verdict) => verdict.host));
  const recorders = distinct(verdicts.map((verdict) => verdict.recorder));
  const seconds = Math.max(...traces.map((trace) => trace.seconds));
  const others = profile.events.slice(1).map((event) => event.name);
  byId("about").textContent = [
    profile.timed ? "thread time" : distinct([...traces.map((trace) => trace.event), ...others]),
    seconds && `${Number(seconds.toPrecision(3))} s`,
    traces.length === 1 && traces[0].started && dateText(traces[0].started),
    hosts && `on ${hosts}`,
    recorders && `recorder: ${recorders}`,
  ].filter(Boolean).join(" · ");
  showFigures(verdicts);
  showProblems(profile);
  if (profile.thinned) {
    const heading = element("b", "", "this page was drawn with little memory, so its rare stacks are estimates");
    byId("problems").append(element("li", "", heading, "fix: 'collect view --output FILE.html' draws all of them"));
  }

  const colours = profile.compares
    ? [["rose", "larger share"], ["fell", "smaller share"]]
    : TIME_CLASSES.slice(0, profile.timed ? 5 : 3).map((name) => [name, name === "jit" ? "JIT" : name]);
  for (const [name, text] of colours) {
    byId("legend").append(element("li", "", element("i", `swatch ${name}`), text));
  }
}
