// The flame graph, root at the top: drawing, zooming and the keys.
import { Kind, State, hashOf } from "./data.js";
import { TIME_CLASSES } from "./selection.js";
import { byId, changeText, element, percent, shareText, weightText } from "./text.js";

/**
 * @typedef {import("./tree.js").CallNode} FlameNode
 * @typedef {{node: FlameNode, left: number, width: number}} Box in parts of the graph's width
 */

const ROW_PIXELS = 20;
const CALLERS_IN_VIEW = 3;
const TRUNK_SHARE = 0.9;
const FRAME_PIXELS_MIN = 2;
const TEXT_PIXELS_MIN = 26;
const FRAMES_MAX = 4000;
const FRAME_TEXT_MAX = 400;
const HINT = "Click a frame to zoom. Keys: arrows move, Enter zooms, Backspace goes up, " +
  "Esc resets, / searches, i inverts, c copies, f shows callers.";

/**
 * From -1 to 1, the same for a name every time.
 * @param {string} name
 */
function shadeOf(name) {
  return (hashOf(name.slice(0, FRAME_TEXT_MAX)) << 16 >> 24) / 128;
}

export class Flame {
  #host = byId("flame");
  /** @type {Map<FlameNode, HTMLElement>} */
  #drawn = new Map();
  /** @type {WeakMap<EventTarget, FlameNode>} */
  #nodes = new WeakMap();
  /** @type {boolean[] | null} by function */
  matches = null;
  /** In a comparison: whether widths are those of the base. */
  ofBase = false;
  /** A function to outline, or -1. */
  chosen = -1;

  /**
   * @param {import("./tree.js").CallTree} tree
   * @param {import("./address.js").Go} go
   */
  constructor(tree, go) {
    this.tree = tree;
    this.go = go;
    this.zoomed = this.cursor = tree.root;
    const host = this.#host;
    const nodeAt = (/** @type {Event} */ event) => event.target && this.#nodes.get(event.target);
    host.addEventListener("click", (event) => {
      const node = nodeAt(event);
      if (node) this.zoom(node);
    });
    host.addEventListener("mouseover", (event) => this.#describe(nodeAt(event) ?? this.cursor));
    host.addEventListener("mouseleave", () => this.#rest());
    host.addEventListener("focus", () => this.#moveTo(this.cursor));
    host.addEventListener("keydown", (event) => this.#press(event));
    window.addEventListener("resize", () => this.draw());
  }

  /**
   * Zooms as far along the way as the tree has its frames.
   * @param {string} way
   * @param {boolean} scrolls
   */
  show(way, scrolls) {
    const zoomed = this.tree.follow(way);
    if (zoomed !== this.zoomed) this.zoomed = this.cursor = zoomed;
    this.draw();
    if (scrolls && zoomed.parent) this.#host.scrollTop = (zoomed.depth - CALLERS_IN_VIEW) * ROW_PIXELS;
    else if (scrolls) this.#showFirstFork();
  }

  /** @param {FlameNode} node */
  zoom(node) {
    this.go({ zoom: this.tree.wayTo(node) });
    this.#moveTo(node);
  }

  /** Scrolls past the callers that nearly all stacks share, which can fill the view. */
  #showFirstFork() {
    const { root } = this.tree;
    let fork = root;
    for (let /** @type {FlameNode | undefined} */ next = root; next;) {
      fork = next;
      next = this.tree.childrenOf(fork).find((child) => child.weight >= TRUNK_SHARE * root.weight);
    }
    this.#host.scrollTop = (fork.depth - CALLERS_IN_VIEW) * ROW_PIXELS;
  }

  /** @param {FlameNode} node */
  #labelOf(node) {
    return (this.tree.profile.functions[node.func]?.brief ?? "all").slice(0, FRAME_TEXT_MAX);
  }

  /** @param {FlameNode} node */
  #size(node) {
    return this.ofBase ? node.baseWeight : node.weight;
  }

  /** @param {FlameNode} node */
  #change(node) {
    const { root } = this.tree;
    return percent(node.weight, root.weight) - percent(node.baseWeight, root.baseWeight);
  }

  /** @param {FlameNode} node */
  nameOf(node) {
    return node.func < 0 ? "all" : this.tree.profile.functions[node.func].name;
  }

  /** The boxes to draw: the widest, when there are too many for the browser to be quick. */
  #layOut() {
    const whole = this.#size(this.zoomed);
    const narrowest = FRAME_PIXELS_MIN / Math.max(this.#host.clientWidth, 300);
    /** @type {Box[]} */
    let boxes = [{ node: this.zoomed, left: 0, width: 1 }];
    for (const box of boxes) {
      let { left } = box;
      for (const node of this.tree.childrenOf(box.node)) {
        const width = this.#size(node) / whole;
        if (width >= narrowest) boxes.push({ node, left, width });
        left += width;
      }
    }
    if (boxes.length > FRAMES_MAX) boxes = boxes.sort((a, b) => b.width - a.width).slice(0, FRAMES_MAX);
    for (let node = this.zoomed.parent; node; node = node.parent) boxes.push({ node, left: 0, width: 1 });
    return boxes;
  }

  /**
   * @param {HTMLElement} frame
   * @param {FlameNode} node
   * @param {number} greatestChange
   */
  #colour(frame, node, greatestChange) {
    const { profile } = this.tree;
    const { kind, name } = profile.functions[node.func] ?? { kind: Kind.label, name: "" };
    if (profile.compares) {
      const amount = this.#change(node) / greatestChange;
      frame.classList.add(Math.abs(amount) < 0.02 ? "label" : amount > 0 ? "rose" : "fell");
      frame.style.setProperty("--amount", Math.sqrt(Math.abs(amount)).toFixed(2));
    } else if (kind === Kind.wait) {
      frame.classList.add(name.slice(1, -1));
    } else {
      frame.classList.add(kind === Kind.label ? "label" : TIME_CLASSES[kind]);
      frame.style.setProperty("--shade", shadeOf(name).toFixed(2));
      const waiting = node.byState[State.blocked] + node.byState[State.runnable];
      if (waiting) {
        frame.classList.add("waits");
        frame.style.setProperty("--waiting", shareText(waiting, node.weight));
      }
    }
    if (this.matches?.[node.func]) frame.classList.add("match");
    if (node.parent && node.func === this.chosen) frame.classList.add("chosen");
    if (node.depth < this.zoomed.depth) frame.classList.add("above");
  }

  draw() {
    while (this.zoomed.parent && !this.#size(this.zoomed)) this.zoomed = this.zoomed.parent;
    const boxes = this.#layOut();
    const pixels = this.#host.clientWidth;
    const greatestChange = Math.max(1, ...boxes.map((box) => Math.abs(this.#change(box.node))));
    const sheet = element("div", this.matches ? "searching" : "");
    let depth = 0;
    this.#drawn.clear();
    for (const { node, left, width } of boxes) {
      const frame = element("div", "frame");
      const name = this.#labelOf(node);
      frame.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${node.depth * ROW_PIXELS}px`;
      frame.setAttribute("role", "treeitem");
      frame.setAttribute("aria-level", String(node.depth + 1));
      if (width * pixels >= TEXT_PIXELS_MIN) frame.textContent = name;
      else frame.setAttribute("aria-label", name);
      this.#colour(frame, node, greatestChange);
      this.#drawn.set(node, frame);
      this.#nodes.set(frame, node);
      sheet.append(frame);
      depth = Math.max(depth, node.depth);
    }
    sheet.style.height = `${(depth + 1) * ROW_PIXELS}px`;
    this.#host.replaceChildren(sheet);
    this.#mark(this.#drawn.has(this.cursor) ? this.cursor : this.zoomed);
    this.#rest();
  }

  #rest() {
    if (this.cursor.parent) this.#describe(this.cursor);
    else byId("details").replaceChildren(element("span", "", HINT));
  }

  /** @param {FlameNode} node */
  #describe(node) {
    const { profile, root, inverted, selection } = this.tree;
    const amount = profile.compares ? selection.fullText(node.weight) : weightText(node.weight, selection.unit);
    const parts = [`${amount}, ${shareText(node.weight, root.weight)}`];
    if (profile.compares) {
      const base = `base ${selection.fullText(node.baseWeight, true)}, ${shareText(node.baseWeight, root.baseWeight)}`;
      parts.push(base, changeText(this.#change(node)));
    } else if (!inverted) {
      const own = this.tree.childrenOf(node).reduce((rest, child) => rest - child.weight, node.weight);
      if (own > 1e-9 * node.weight) parts.push(`self ${shareText(own, root.weight)}`);
    }
    for (const [name, state] of Object.entries(State)) {
      if (node.byState[state]) parts.push(`${name} ${selection.text(node.byState[state])}`);
    }
    const module = profile.functions[node.func]?.module;
    if (module) parts.push(module);
    const name = this.nameOf(node);
    byId("details").replaceChildren(element("b", "", name), element("span", "", parts.join(" · ")));
    this.#drawn.get(node)?.setAttribute("title", `${name}\n${parts.join("\n")}`);
  }

  /** @param {FlameNode} node */
  #mark(node) {
    const old = this.#drawn.get(this.cursor);
    old?.classList.remove("cursor");
    old?.removeAttribute("id");
    this.cursor = node;
    this.#drawn.get(node)?.classList.add("cursor");
    this.#drawn.get(node)?.setAttribute("id", "cursor");
    byId("copy").hidden = !node.parent;
    byId("focus").hidden = !(this.tree.profile.functions[node.func]?.kind < Kind.wait);
    this.#host.setAttribute("aria-activedescendant", "cursor");
  }

  /** @param {FlameNode | null | undefined} node */
  #moveTo(node) {
    if (!node) return;
    this.#mark(node);
    this.#describe(node);
    if (this.#host.matches(":focus-visible")) this.#drawn.get(node)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { cursor } = this;
    const below = [...this.#drawn.keys()].find((node) => node.parent === cursor);
    const leftOf = (/** @type {FlameNode} */ node) => parseFloat(this.#drawn.get(node)?.style.left ?? "0");
    const row = [...this.#drawn.keys()]
      .filter((node) => node.depth === cursor.depth)
      .sort((a, b) => leftOf(a) - leftOf(b));
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowUp: () => this.#moveTo(cursor.parent),
      ArrowDown: () => this.#moveTo(below),
      ArrowLeft: () => this.#moveTo(row[row.indexOf(cursor) - 1]),
      ArrowRight: () => this.#moveTo(row[row.indexOf(cursor) + 1]),
      Enter: () => this.zoom(cursor),
      " ": () => this.zoom(cursor),
      Backspace: () => this.zoom(this.zoomed.parent ?? this.zoomed),
    };
    const action = actions[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
