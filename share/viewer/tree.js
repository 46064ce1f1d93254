// The call tree of a selection. A node gets its children only once it is drawn, so the cost
// follows what is on the screen and not the number of stacks.
import { Kind } from "./data.js";
import { ownerOf } from "./selection.js";

/**
 * @typedef {object} CallNode
 * @property {number} func -1 for the root
 * @property {number} depth
 * @property {CallNode | null} parent
 * @property {number[]} rows
 * @property {number} weight
 * @property {number} baseWeight
 * @property {number[]} byState parts of `weight`
 * @property {CallNode[]} [children]
 */

export class CallTree {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {import("./selection.js").Selection} selection
   * @param {boolean} inverted from the leaves up to their callers
   */
  constructor(profile, selection, inverted) {
    this.profile = profile;
    this.selection = selection;
    this.inverted = inverted;
    /** The levels above a stack's first frame. */
    this.labels = Number(profile.sums) + Number(profile.roots);
    this.root = this.#makeNode(-1, null, selection.rows);
  }

  /**
   * @param {number} func
   * @param {CallNode | null} parent
   * @param {number[]} rows
   * @returns {CallNode}
   */
  #makeNode(func, parent, rows) {
    const { profile, selection } = this;
    let weight = 0;
    let baseWeight = 0;
    const byState = [0, 0, 0];
    for (const row of rows) {
      weight += selection.weight[row];
      baseWeight += selection.baseWeight[row];
      if (profile.timed) byState[profile.sources[profile.rowSource[row]].state] += selection.weight[row];
    }
    return { func, depth: parent ? parent.depth + 1 : 0, parent, rows, weight, baseWeight, byState };
  }

  /**
   * The trace's name if there are several, the thread's, and then the stack; -1 past the end.
   * @param {number} row
   * @param {number} level
   */
  #fromRoot(row, level) {
    const { frames, pathStart, rowPath, rowSource, sources, sums, traces } = this.profile;
    const inPath = level - this.labels;
    if (sums && !level) return traces[sources[rowSource[row]].trace].label;
    if (inPath === -1) return sources[rowSource[row]].root;
    const at = pathStart[rowPath[row]] + inPath;
    return at < pathStart[rowPath[row] + 1] ? frames[at] : -1;
  }

  /**
   * The same backwards, with a wait's mark followed at once by the code that waited.
   * @param {number} row
   * @param {number} level
   */
  #fromLeaf(row, level) {
    const { frames, functions, pathStart, rowPath, timed } = this.profile;
    const path = rowPath[row];
    let at = pathStart[path + 1] - 1 - level;
    if (timed && level && functions[frames[at + level]].kind === Kind.wait) {
      at = ownerOf(this.profile, path) + 1 - level;
    }
    if (at >= pathStart[path]) return frames[at];
    const levelFromRoot = at - pathStart[path] + this.labels;
    return levelFromRoot < 0 ? -1 : this.#fromRoot(row, levelFromRoot);
  }

  /**
   * @param {number} row
   * @param {number} level
   */
  #functionAt(row, level) {
    return this.inverted ? this.#fromLeaf(row, level) : this.#fromRoot(row, level);
  }

  /**
   * The weight of the stacks with a match at the node or below it, each counted once.
   * @param {CallNode} node
   * @param {boolean[]} matches by function
   */
  matchedUnder(node, matches) {
    let weight = 0;
    let baseWeight = 0;
    for (const row of node.rows) {
      let level = Math.max(0, node.depth - 1);
      let func = this.#functionAt(row, level);
      while (func >= 0 && !matches[func]) func = this.#functionAt(row, ++level);
      if (func < 0) continue;
      weight += this.selection.weight[row];
      baseWeight += this.selection.baseWeight[row];
    }
    return { weight, baseWeight };
  }

  /**
   * Heaviest first.
   * @param {CallNode} node
   */
  childrenOf(node) {
    if (node.children) return node.children;
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    /** @type {number[]} */
    let group = [];
    let last = -1;
    for (const row of node.rows) {
      const func = this.#functionAt(row, node.depth);
      if (func < 0) continue;
      if (func !== last) groups.set((last = func), (group = groups.get(func) ?? []));
      group.push(row);
    }
    node.children = [...groups].map(([func, rows]) => this.#makeNode(func, node, rows));
    return node.children.sort((a, b) => b.weight - a.weight || b.baseWeight - a.baseWeight);
  }

  /**
   * The way to a node, as the address has it.
   * @param {CallNode} node
   */
  wayTo(node) {
    const keys = [];
    for (let at = node; at.parent; at = at.parent) keys.push(this.profile.functions[at.func].key);
    return keys.reverse().join(".");
  }

  /**
   * The deepest node along such a way.
   * @param {string} way
   */
  follow(way) {
    let found = this.root;
    for (const key of way.split(".")) {
      const child = this.childrenOf(found).find(({ func }) => this.profile.functions[func].key === key);
      if (!child) break;
      found = child;
    }
    return found;
  }
}
