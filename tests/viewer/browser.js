// What the tests do in a browser. chromium.js and firefox.js each speak one's protocol.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/**
 * @typedef {{width: number, height: number, dark: boolean}} Look
 * @typedef {import("./chromium.js").Chromium | import("./firefox.js").Firefox} Driver
 */

export class Browser {
  folder = mkdtempSync(join(tmpdir(), "browser."));
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #child;
  /** @type {Map<number | string, (message: any) => void>} by a call's id, or an event's name */
  #waiting = new Map();
  #driver = /** @type {Driver} */ (/** @type {unknown} */ (this));

  /**
   * @param {string} program
   * @param {string[]} words
   */
  launch(program, words) {
    this.#child = spawn(program, words, {
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
      detached: true,
      env: { ...process.env, HOME: this.folder, TZ: "UTC" },
    });
    this.#child.on("exit", () => this.#waiting.forEach((wake) => wake({ error: { message: `${program} ended` } })));
    return this.#child;
  }

  /**
   * @param {number | string} key
   * @returns {Promise<any>}
   */
  awaited(key) {
    return new Promise((resolve, reject) => {
      this.#waiting.set(key, ({ error, result }) => (error ? reject(new Error(error.message)) : resolve(result)));
    });
  }

  /**
   * @param {number | string} key
   * @param {{error?: {message: string}, result?: unknown}} message
   */
  answer(key, message) {
    this.#waiting.get(key)?.(message);
    this.#waiting.delete(key);
  }

  /**
   * Loads it anew, and returns once it has been painted.
   * @param {string} address
   */
  async open(address) {
    await this.#driver.navigate("about:blank");
    await this.#driver.navigate(address.startsWith("file:") ? address : pathToFileURL(address).href);
    await this.#driver.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
  }

  back() {
    return this.#driver.evaluate(`new Promise((done) => {
      addEventListener("hashchange", () => setTimeout(done), { once: true });
      history.back();
    })`);
  }

  /**
   * @param {string} selector
   * @returns {Promise<string[]>}
   */
  texts(selector) {
    const all = `document.querySelectorAll(${JSON.stringify(selector)})`;
    return this.#driver.evaluate(`[...${all}].map((e) => e.textContent)`);
  }

  /** @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join("|");
  }

  /**
   * Scrolls the first such element, with that text if one is given, into view.
   * @param {string} selector
   * @param {string} [text]
   * @returns {Promise<{x: number, y: number, width: number, height: number, colour: string}>}
   */
  box(selector, text) {
    return this.#driver.evaluate(`{
      const found = [...document.querySelectorAll(${JSON.stringify(selector)})]
        .find((e) => e.textContent === (${JSON.stringify(text)} ?? e.textContent));
      found.scrollIntoView({ block: "nearest" });
      const { x, y, width, height } = found.getBoundingClientRect();
      ({ x, y, width, height, colour: getComputedStyle(found).backgroundColor });
    }`);
  }

  /**
   * Presses at one part of an element's width, and releases at another.
   * @param {string} selector
   * @param {number} from
   * @param {number} to
   * @param {string} [text]
   */
  async drag(selector, from, to, text) {
    const { x, y, width, height } = await this.box(selector, text);
    await this.#driver.mouse(x + from * width, x + to * width, y + height / 2);
  }

  /**
   * @param {string} selector
   * @param {string} [text]
   */
  click(selector, text) {
    return this.drag(selector, 0.5, 0.5, text);
  }

  /** @param {string[]} keys names such as Enter, or characters */
  async press(...keys) {
    for (const key of keys) await this.#driver.chord(key);
  }

  /** @param {string} path */
  async screenshot(path) {
    writeFileSync(path, await this.#driver.picture(), "base64");
  }

  async close() {
    if (!this.#child?.pid) return;
    const ended = once(this.#child, "exit");
    // Its whole group, or a helper would go on writing in the folder.
    process.kill(-this.#child.pid, "SIGKILL");
    await ended;
    await rm(this.folder, { recursive: true, force: true, maxRetries: 10 }).catch(console.warn);
  }
}
