// Drives headless Chromium through its DevTools pipe, with real mouse and key events.
import { Browser } from "./browser.js";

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

export class Chromium extends Browser {
  #child = this.launch(process.env.CHROMIUM ?? "chromium", [...FLAGS, `--user-data-dir=${this.folder}`]);
  #calls = 0;
  /** @type {string | undefined} */
  #session;
  /** @type {string[]} */
  #errors = [];

  /** @param {import("./browser.js").Look} look */
  async start({ width, height, dark }) {
    this.#listen();
    const { targetId } = await this.call("Target.createTarget", { url: "about:blank" });
    this.#session = (await this.call("Target.attachToTarget", { targetId, flatten: true })).sessionId;
    for (const domain of ["Page", "Runtime", "Network"]) await this.call(`${domain}.enable`);
    await this.call("Emulation.setFocusEmulationEnabled", { enabled: true });
    await this.call("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 1, mobile: false });
    const features = [{ name: "prefers-color-scheme", value: dark ? "dark" : "light" }];
    await this.call("Emulation.setEmulatedMedia", { features });
  }

  #listen() {
    let unread = "";
    const pipe = /** @type {import("node:stream").Readable} */ (this.#child.stdio[4]);
    pipe.setEncoding("utf8").on("data", (text) => {
      const messages = (unread + text).split("\0");
      unread = messages.pop() ?? "";
      messages.forEach((message) => this.#receive(JSON.parse(message)));
    });
  }

  /** @param {{id?: number, method: string, params: any, error?: {message: string}}} message */
  #receive(message) {
    const { id, method, params } = message;
    if (method === "Runtime.exceptionThrown") this.#errors.push(JSON.stringify(params.exceptionDetails));
    if (method === "Network.requestWillBeSent" && !/^(file|data):/.test(params.request.url)) {
      this.#errors.push(`request: ${params.request.url}`);
    }
    if (method === "Page.javascriptDialogOpening") {
      this.#errors.push(`dialog: ${params.message}`);
      this.call("Page.handleJavaScriptDialog", { accept: true });
    }
    this.answer(id ?? method, message);
  }

  /** @param {string} method */
  call(method, params = {}) {
    const id = ++this.#calls;
    const pipe = /** @type {import("node:stream").Writable} */ (this.#child.stdio[3]);
    pipe.write(`${JSON.stringify({ id, method, params, sessionId: this.#session })}\0`);
    return this.awaited(id);
  }

  /** @param {string} expression */
  async evaluate(expression) {
    const { result, exceptionDetails } =
      await this.call("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true });
    if (exceptionDetails) throw new Error(`${expression}: ${result.description}`);
    return result.value;
  }

  /** @param {string} url */
  async navigate(url) {
    const loaded = this.awaited("Page.loadEventFired");
    await this.call("Page.navigate", { url });
    await loaded;
  }

  async thrown() {
    return this.#errors;
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {number} y
   */
  async mouse(from, to, y) {
    const send = (/** @type {string} */ type, /** @type {number} */ x) =>
      this.call("Input.dispatchMouseEvent", { type, x, y, button: "left", clickCount: 1 });
    await send("mousePressed", from);
    if (to !== from) await send("mouseMoved", to);
    await send("mouseReleased", to);
  }

  /** @param {string[]} keys one key, or Control and v */
  async chord(...keys) {
    const key = keys[keys.length - 1];
    const text = key === "Enter" ? "\r" : KEY_CODES[key] ? undefined : key;
    const event = { key, windowsVirtualKeyCode: KEY_CODES[key] };
    const effect = keys.length > 1 ? { modifiers: 2, commands: ["paste"] } : { text };
    await this.call("Input.dispatchKeyEvent", { type: "keyDown", ...effect, ...event });
    await this.call("Input.dispatchKeyEvent", { type: "keyUp", ...event });
  }

  async picture() {
    return (await this.call("Page.captureScreenshot")).data;
  }
}
