// Wires the parts of the page together.
import { unpackProfile } from "./data.js";
import { Flame } from "./flame.js";
import { Pickers } from "./pickers.js";
import { matchFunctions, matchedWeight, select } from "./selection.js";
import { showSummary } from "./summary.js";
import { FunctionTable } from "./table.js";
import { byId, shareText, weightText } from "./text.js";
import { Timeline } from "./timeline.js";
import { CallTree } from "./tree.js";

/** @param {string} id */
function isPressed(id) {
  return byId(id).getAttribute("aria-pressed") === "true";
}

/**
 * @param {string} id
 * @param {(pressed: boolean) => void} onChange
 */
function makeToggle(id, onChange) {
  const set = (/** @type {boolean} */ pressed) => {
    byId(id).setAttribute("aria-pressed", String(pressed));
    onChange(pressed);
  };
  byId(id).addEventListener("click", () => set(!isPressed(id)));
  return set;
}

function followTheme() {
  const setDark = makeToggle("theme", (dark) => document.documentElement.classList.toggle("dark", dark));
  const system = window.matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => setDark(system.matches));
  setDark(system.matches);
}

class Page {
  #search = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {boolean[] | null} by function */
  #matches = null;

  /** @param {import("./data.js").Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.pickers = new Pickers(profile, () => this.#reselect());
    this.timeline = new Timeline(profile, () => this.#reselect());
    this.table = new FunctionTable(profile, (func) => this.#pick(func));
    this.selection = select(profile, this.pickers.wanted(), this.timeline.range);
    this.whole = this.selection.total;
    this.flame = new Flame(new CallTree(profile, this.selection, false));
    this.#listen();
    this.#showSelection();
    this.flame.showFirstFork();
  }

  #listen() {
    makeToggle("invert", () => {
      this.#rebuildTree();
      this.flame.draw();
    });
    makeToggle("sides", (ofBase) => {
      this.flame.ofBase = ofBase;
      this.flame.draw();
    });
    byId("sides").hidden = !this.profile.compares;
    byId("reset").addEventListener("click", () => this.#reset());
    this.#search.addEventListener("input", () => {
      this.#matches = this.#search.value ? matchFunctions(this.profile, this.#search.value) : null;
      this.#showMatches();
    });
    document.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    if (typing || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "/") this.#search.select();
    else if (event.key === "i") byId("invert").click();
    else if (event.key === "Escape") this.#reset();
    else return;
    event.preventDefault();
  }

  /** @param {number} func */
  #pick(func) {
    const { name } = this.profile.functions[func];
    this.#search.value = name;
    this.#matches = this.profile.functions.map((_, index) => index === func);
    this.#showMatches();
    this.#search.focus();
  }

  #reset() {
    this.#search.value = "";
    this.#matches = null;
    this.pickers.reset();
    this.timeline.setRange();
    this.flame.zoomed = this.flame.tree.root;
    this.#reselect();
  }

  #rebuildTree() {
    this.flame.setTree(new CallTree(this.profile, this.selection, isPressed("invert")));
  }

  #reselect() {
    this.selection = select(this.profile, this.pickers.wanted(), this.timeline.range);
    this.#rebuildTree();
    this.#showSelection();
  }

  #showSelection() {
    const { selection, whole } = this;
    const { compares, timed } = this.profile;
    byId("selected").textContent = weightText(selection.total, timed) +
      (selection.total < whole ? ` selected (${shareText(selection.total, whole)})` : "") +
      (compares ? `, against ${weightText(selection.baseTotal, timed)}` : "");
    this.timeline.draw(selection.timeline);
    this.table.setSelection(selection);
    this.#showMatches();
  }

  #showMatches() {
    const { profile, selection } = this;
    const found = this.#matches && matchedWeight(profile, selection, this.#matches);
    byId("matched").textContent = found
      ? `Matched ${shareText(found.weight, selection.total)} (${weightText(found.weight, profile.timed)})` +
        (profile.compares ? `, base ${shareText(found.baseWeight, selection.baseTotal)}` : "")
      : "";
    this.flame.matches = this.table.matches = this.#matches;
    this.flame.draw();
    this.table.draw();
  }
}

function start() {
  followTheme();
  const profile = unpackProfile(JSON.parse(byId("profile").textContent ?? ""));
  showSummary(profile);
  return new Page(profile);
}

start();
