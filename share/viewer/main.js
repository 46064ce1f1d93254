// Wires the parts of the page together. Every action changes the view, and the view is then shown.
import { START, readAddress, writeAddress } from "./address.js";
import { Kind, unpackProfile } from "./data.js";
import { Flame } from "./flame.js";
import { Lanes } from "./lanes.js";
import { Neighbours } from "./neighbours.js";
import { Pickers } from "./pickers.js";
import { matchFunctions, select } from "./selection.js";
import { showSummary } from "./summary.js";
import { FunctionTable } from "./table.js";
import { byId, copyText, shareText, weightText } from "./text.js";
import { Timeline } from "./timeline.js";
import { CallTree } from "./tree.js";

/** @typedef {import("./address.js").View} View */

const SYSTEM_DARK = window.matchMedia("(prefers-color-scheme: dark)");

/**
 * @param {string} id
 * @param {boolean} pressed
 */
function setPressed(id, pressed) {
  byId(id).setAttribute("aria-pressed", String(pressed));
}

class Page {
  #search = /** @type {HTMLInputElement} */ (byId("search"));
  #event = /** @type {HTMLSelectElement} */ (byId("event"));
  /** @type {View | undefined} */
  #shown;
  /** @type {boolean[]} by source */
  #wanted = [];
  /** @type {import("./selection.js").Selection | undefined} */
  #selection;
  /** Whether the last step was typing, which the next letter then amends. */
  #typing = false;

  /** @param {import("./data.js").Profile} profile */
  constructor(profile) {
    const go = this.#go.bind(this);
    const choose = this.#choose.bind(this);
    this.profile = profile;
    this.view = readAddress();
    this.pickers = new Pickers(profile, go);
    this.lanes = new Lanes(profile, this.pickers.weights, go);
    this.timeline = new Timeline(profile, go);
    this.table = new FunctionTable(profile, choose, go);
    this.neighbours = new Neighbours(profile, choose);
    this.flame = new Flame(new CallTree(profile, select(profile, [], this.timeline.range, ""), false), go);
    this.#event.append(...profile.events.map(({ name }) => new Option(name)));
    byId("event-picker").hidden = profile.events.length < 2;
    byId("sides").hidden = !profile.compares;
    this.#listen();
    this.#show();
  }

  /**
   * @param {Partial<View>} changes
   * @param {boolean} [amends]
   */
  #go(changes, amends = false) {
    this.view = { ...this.view, ...changes };
    this.#typing = false;
    writeAddress(this.view, amends);
    this.#show();
  }

  /** @param {number} func -1 for none */
  #choose(func) {
    const chosen = this.profile.functions[func];
    this.#go({ chosen: chosen && chosen.kind < Kind.wait ? chosen.key : "" });
    if (this.view.chosen) byId("chosen").scrollIntoView({ block: "nearest" });
    byId(this.view.chosen ? "chosen" : "flame").focus({ preventScroll: true });
  }

  #isDark() {
    return this.view.theme === "dark" || (this.view.theme !== "light" && SYSTEM_DARK.matches);
  }

  #listen() {
    /** @type {Record<string, () => void>} */
    const buttons = {
      invert: () => this.#go({ invert: this.view.invert === "1" ? "" : "1", zoom: "" }),
      sides: () => this.#go({ base: this.view.base === "1" ? "" : "1" }),
      theme: () => this.#go({ theme: this.#isDark() ? "light" : "dark" }, true),
      reset: () => this.#go({ ...START, theme: this.view.theme }),
      copy: () => copyText(this.flame.nameOf(this.flame.cursor), byId("copy")),
      focus: () => this.#choose(this.flame.cursor.func),
    };
    for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
    this.#event.addEventListener("change", () =>
      this.#go({ event: this.#event.selectedIndex ? this.#event.value : "" }));
    this.#search.addEventListener("input", () => {
      this.#go({ search: this.#search.value }, this.#typing);
      this.#typing = true;
    });
    window.addEventListener("hashchange", () => {
      this.view = readAddress();
      this.#typing = false;
      this.#show();
    });
    SYSTEM_DARK.addEventListener("change", () => this.#show());
    document.addEventListener("keydown", (event) => this.#press(event));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    /** @type {Record<string, string | undefined>} */
    const buttons = { i: "invert", c: "copy", f: "focus", Escape: "reset" };
    const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const button = buttons[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target === this.#search && event.key === "Enter") byId("flame").focus();
    else if (typing) return;
    else if (event.key === "/") this.#search.select();
    else if (button) byId(button).click();
    else return;
    event.preventDefault();
  }

  /** Redoes only what depends on the fields that changed. */
  #show() {
    const { profile, view, flame } = this;
    const old = this.#shown;
    const changed = (/** @type {(keyof View)[]} */ ...fields) =>
      !old || fields.some((field) => JSON.stringify(old[field]) !== JSON.stringify(view[field]));
    this.#shown = view;
    document.documentElement.classList.toggle("dark", this.#isDark());
    setPressed("theme", this.#isDark());
    setPressed("invert", view.invert === "1");
    setPressed("sides", (flame.ofBase = profile.compares && view.base === "1"));
    const event = Math.max(0, profile.events.findIndex(({ name }) => name === view.event));
    this.#event.selectedIndex = event;

    const repicks = changed("event", "trace", "process", "thread");
    const reselects = repicks || changed("from", "to");
    if (repicks) this.#wanted = this.pickers.show(view, event);
    if (repicks || changed("lanes")) this.lanes.draw(view.lanes, this.#wanted);
    const selection = reselects || !this.#selection ? this.#reselect(event) : this.#selection;
    if (reselects || changed("invert")) flame.tree = new CallTree(profile, selection, view.invert === "1");

    const chosen = profile.functions.findIndex(({ key, kind }) => key === view.chosen && kind < Kind.wait);
    if (this.#search.value !== view.search) this.#search.value = view.search;
    if (changed("search")) flame.matches = view.search ? matchFunctions(profile, view.search) : null;
    this.table.matches = flame.matches;
    if (reselects || changed("chosen")) this.neighbours.show(selection, (flame.chosen = chosen));
    if (reselects || changed("search", "sort")) this.table.draw(view.sort);
    flame.show(view.zoom, changed("zoom", "invert", "event"));
    this.#showMatches();
  }

  /** @param {number} event */
  #reselect(event) {
    const { profile } = this;
    const { unit } = profile.events[event];
    this.timeline.show(this.view.from, this.view.to);
    const selection = (this.#selection = select(profile, this.#wanted, this.timeline.range, unit));
    const whole = this.pickers.weights.reduce((sum, weight, source) =>
      sum + (profile.sources[source].event === event ? weight : 0), 0);
    const side = (/** @type {number} */ total, /** @type {boolean} */ ofBase) => {
      const [weight, amount] = [weightText(total, unit), selection.fullText(total, ofBase)];
      return profile.compares && amount !== weight ? `${weight} (${amount})` : weight;
    };
    byId("selected").textContent = side(selection.total, false) +
      (selection.total < whole * (1 - 1e-9) ? ` selected (${shareText(selection.total, whole)})` : "") +
      (profile.compares ? `, against ${side(selection.baseTotal, true)}` : "");
    this.table.setSelection(selection);
    return selection;
  }

  /** The share is of what the graph shows. */
  #showMatches() {
    const { tree, zoomed, matches } = this.flame;
    const found = matches && tree.matchedUnder(zoomed, matches);
    byId("matched").textContent = found
      ? `Matched ${shareText(found.weight, zoomed.weight)} (${weightText(found.weight, tree.selection.unit)})` +
        (this.profile.compares ? `, base ${shareText(found.baseWeight, zoomed.baseWeight)}` : "") +
        (zoomed.parent ? " of the zoomed frame" : "")
      : "";
  }
}

function start() {
  const profile = unpackProfile(JSON.parse(byId("profile").textContent ?? ""));
  showSummary(profile);
  return new Page(profile);
}

start();
