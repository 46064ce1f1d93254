// Drives headless Chromium through its DevTools pipe, with real mouse and key events.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const FLAGS = [
  "--headless", "--disable-gpu", "--remote-debugging-pipe", "--no-first-run", "--hide-scrollbars",
  "--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
  "--disable-breakpad", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];

/** @type {Record<string, number | undefined>} */
const KEY_CODES = {
  Backspace: 8, Tab: 9, Enter: 13, Escape: 27, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40,
};

export class Browser {
  #folder = mkdtempSync(join(tmpdir(), "chromium."));
  #child = spawn(process.env.CHROMIUM ?? "chromium", [...FLAGS, `--user-data-dir=${this.#folder}`], {
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
    detached: true,
  });
  /** @type {Map<number | string, (message: any) => void>} by a call's id, or an event's name */
  #waiting = new Map();
  #calls = 0;
  /** @type {string | undefined} */
  #session;
  /** @type {string[]} what the page threw, and the dialogs that it opened */
  errors = [];
  /** @type {string[]} every address that it asked for */
  requests = [];

  static async start(width = 1280, height = 900) {
    const browser = new Browser();
    browser.#listen();
    const { targetId } = await browser.call("Target.createTarget", { url: "about:blank" });
    browser.#session = (await browser.call("Target.attachToTarget", { targetId, flatten: true })).sessionId;
    for (const domain of ["Page", "Runtime", "Network"]) await browser.call(`${domain}.enable`);
    await browser.call("Emulation.setFocusEmulationEnabled", { enabled: true });
    await browser.call("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: false });
    return browser;
  }

  #listen() {
    let unread = "";
    const pipe = /** @type {import("node:stream").Readable} */ (this.#child.stdio[4]);
    pipe.setEncoding("utf8").on("data", (text) => {
      const messages = (unread + text).split("\0");
      unread = messages.pop() ?? "";
      messages.forEach((message) => this.#receive(JSON.parse(message)));
    });
    this.#child.on("exit", () => this.#waiting.forEach((wake) => wake({ error: { message: "Chromium ended" } })));
  }

  /** @param {{id?: number, method: string, params: any}} message */
  #receive(message) {
    const { id, method, params } = message;
    if (method === "Runtime.exceptionThrown") this.errors.push(JSON.stringify(params.exceptionDetails));
    if (method === "Network.requestWillBeSent") this.requests.push(params.request.url);
    if (method === "Page.javascriptDialogOpening") {
      this.errors.push(`dialog: ${params.message}`);
      this.call("Page.handleJavaScriptDialog", { accept: true });
    }
    this.#waiting.get(id ?? method)?.(message);
    this.#waiting.delete(id ?? method);
  }

  /**
   * @param {number | string} key
   * @returns {Promise<any>}
   */
  #await(key) {
    return new Promise((resolve, reject) => {
      this.#waiting.set(key, ({ error, result }) => (error ? reject(new Error(error.message)) : resolve(result)));
    });
  }

  /** @param {string} method */
  call(method, params = {}) {
    const id = ++this.#calls;
    const pipe = /** @type {import("node:stream").Writable} */ (this.#child.stdio[3]);
    pipe.write(`${JSON.stringify({ id, method, params, sessionId: this.#session })}\0`);
    return this.#await(id);
  }

  /** @param {string} expression */
  async evaluate(expression) {
    const { result, exceptionDetails } =
      await this.call("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true });
    if (exceptionDetails) throw new Error(`${expression}: ${result.description}`);
    return result.value;
  }

  /**
   * Returns once the page has been painted.
   * @param {string} path
   */
  async open(path) {
    const loaded = this.#await("Page.loadEventFired");
    await this.call("Page.navigate", { url: pathToFileURL(path).href });
    await loaded;
    await this.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
  }

  /**
   * @param {string} selector
   * @returns {Promise<string[]>}
   */
  texts(selector) {
    return this.evaluate(`[...document.querySelectorAll(${JSON.stringify(selector)})].map((e) => e.textContent)`);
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
    return this.evaluate(`{
      const found = [...document.querySelectorAll(${JSON.stringify(selector)})]
        .find((e) => e.textContent === (${JSON.stringify(text)} ?? e.textContent));
      found.scrollIntoView({ block: "nearest" });
      ({ ...found.getBoundingClientRect().toJSON(), colour: getComputedStyle(found).backgroundColor });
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
    const common = { y: y + height / 2, button: "left", clickCount: 1 };
    const mouse = (/** @type {string} */ type, /** @type {number} */ part) =>
      this.call("Input.dispatchMouseEvent", { type, x: x + part * width, ...common });
    await mouse("mousePressed", from);
    if (to !== from) await mouse("mouseMoved", to);
    await mouse("mouseReleased", to);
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
    for (const key of keys) {
      const text = key === "Enter" ? "\r" : KEY_CODES[key] ? undefined : key;
      const event = { key, windowsVirtualKeyCode: KEY_CODES[key] };
      await this.call("Input.dispatchKeyEvent", { type: "keyDown", text, ...event });
      await this.call("Input.dispatchKeyEvent", { type: "keyUp", ...event });
    }
  }

  /** @param {"light" | "dark"} value */
  async preferScheme(value) {
    await this.call("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] });
  }

  /** @param {string} path */
  async screenshot(path) {
    writeFileSync(path, (await this.call("Page.captureScreenshot")).data, "base64");
  }

  async close() {
    const ended = once(this.#child, "exit");
    // Its whole group, or a helper would go on writing in the folder.
    process.kill(-Number(this.#child.pid), "SIGKILL");
    await ended;
    await rm(this.#folder, { recursive: true, force: true, maxRetries: 10 }).catch(console.warn);
  }
}
