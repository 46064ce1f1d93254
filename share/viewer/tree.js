// The call tree of a selection. A node gets its children only once it is drawn, so the cost
// follows what is on the screen and not the number of stacks.
import { Kind, State } from "./data.js";
import { ownerOf } from "./selection.js";

/**
 * @typedef {object} CallNode
 * @property {number} func -1 for the root
 * @property {number} depth
 * @property {CallNode | null} parent
 * @property {number[]} rows
 * @property {number} weight
 * @property {number} baseWeight
 * @property {number} waiting part of `weight`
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
    let waiting = 0;
    for (const row of rows) {
      weight += selection.weight[row];
      baseWeight += selection.baseWeight[row];
      if (profile.timed && profile.sources[profile.rowSource[row]].state !== State.running) {
        waiting += selection.weight[row];
      }
    }
    return { func, depth: parent ? parent.depth + 1 : 0, parent, rows, weight, baseWeight, waiting };
  }

  /**
   * The trace's name if there are several, the thread's, and then the stack; -1 past the end.
   * @param {number} row
   * @param {number} level
   */
  #fromRoot(row, level) {
    const { frames, pathStart, rowPath, rowSource, sources, sums, traces } = this.profile;
    const inPath = level - (sums ? 2 : 1);
    if (inPath === -2) return traces[sources[rowSource[row]].trace].label;
    if (inPath === -1) return sources[rowSource[row]].label;
    const at = pathStart[rowPath[row]] + inPath;
    return at < pathStart[rowPath[row] + 1] ? frames[at] : -1;
  }

  /**
   * The same backwards, with a wait's mark followed at once by the code that waited.
   * @param {number} row
   * @param {number} level
   */
  #fromLeaf(row, level) {
    const { frames, functions, pathStart, rowPath, sums, timed } = this.profile;
    const path = rowPath[row];
    let at = pathStart[path + 1] - 1 - level;
    if (timed && level && functions[frames[at + level]].kind === Kind.wait) {
      at = ownerOf(this.profile, path) + 1 - level;
    }
    if (at >= pathStart[path]) return frames[at];
    const levelFromRoot = at - pathStart[path] + (sums ? 2 : 1);
    return levelFromRoot < 0 ? -1 : this.#fromRoot(row, levelFromRoot);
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
      const func = this.inverted ? this.#fromLeaf(row, node.depth) : this.#fromRoot(row, node.depth);
      if (func < 0) continue;
      if (func !== last) groups.set((last = func), (group = groups.get(func) ?? []));
      group.push(row);
    }
    node.rows = [];
    node.children = [...groups].map(([func, rows]) => this.#makeNode(func, node, rows));
    return node.children.sort((a, b) => b.weight - a.weight || b.baseWeight - a.baseWeight);
  }

  /**
   * The deepest node on the way to where `node` stood in another tree.
   * @param {CallNode} node
   */
  follow(node) {
    const way = [];
    for (let at = node; at.parent; at = at.parent) way.push(at.func);
    let found = this.root;
    for (const func of way.reverse()) {
      const child = this.childrenOf(found).find((candidate) => candidate.func === func);
      if (!child) break;
      found = child;
    }
    return found;
  }
}
