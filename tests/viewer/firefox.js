// Drives headless Firefox through Marionette, on a loopback port, with real mouse and key events.
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Browser } from "./browser.js";

const PREFERENCES = {
  "marionette.port": 0,
  "network.dns.disabled": true,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "dom.ipc.processPrelaunch.enabled": false,
  "fission.autostart": false,
};

/** @type {Record<string, string | undefined>} WebDriver's codes */
const KEYS = {
  Backspace: "\ue003", Tab: "\ue004", Enter: "\ue006", Control: "\ue009", Escape: "\ue00c",
  ArrowLeft: "\ue012", ArrowUp: "\ue013", ArrowRight: "\ue014", ArrowDown: "\ue015",
};

export class Firefox extends Browser {
  /** @type {import("node:net").Socket | undefined} */
  #socket;
  #unread = Buffer.alloc(0);
  #calls = 0;

  /** @param {import("./browser.js").Look} look */
  async start({ width, height, dark }) {
    const preferences = { ...PREFERENCES, "layout.css.prefers-color-scheme.content-override": dark ? 0 : 1 };
    writeFileSync(join(this.folder, "user.js"),
      Object.entries(preferences).map(([name, value]) => `user_pref("${name}", ${value});\n`).join(""));
    const child = this.launch(process.env.FIREFOX ?? "firefox-esr",
      ["--headless", "--marionette", "--no-remote", "--profile", this.folder]);
    const portFile = join(this.folder, "MarionetteActivePort");
    while (!existsSync(portFile) || !Number(readFileSync(portFile))) {
      if (child.exitCode !== null) throw new Error("Firefox ended");
      await sleep(50);
    }
    this.#socket = connect(Number(readFileSync(portFile)), "127.0.0.1");
    this.#socket.on("data", (bytes) => this.#receive(bytes)).on("error", () => {});
    await once(this.#socket, "data");
    await this.call("NewSession", { unhandledPromptBehavior: "dismiss and notify" });
    await this.call("SetWindowRect", { width, height: height + 85 });
  }

  /**
   * A message is its length, a colon and JSON.
   * @param {Buffer} bytes
   */
  #receive(bytes) {
    this.#unread = Buffer.concat([this.#unread, bytes]);
    for (let colon; (colon = this.#unread.indexOf(":")) > 0;) {
      const end = colon + 1 + Number(this.#unread.subarray(0, colon));
      if (end > this.#unread.length) return;
      const message = JSON.parse(String(this.#unread.subarray(colon + 1, end)));
      this.#unread = this.#unread.subarray(end);
      if (Array.isArray(message)) this.answer(message[1], { error: message[2], result: message[3] });
    }
  }

  /** @param {string} command */
  call(command, parameters = {}) {
    const text = JSON.stringify([0, ++this.#calls, `WebDriver:${command}`, parameters]);
    this.#socket?.write(`${Buffer.byteLength(text)}:${text}`);
    return this.awaited(this.#calls);
  }

  /** @param {string} expression */
  async evaluate(expression) {
    return (await this.call("ExecuteScript", { script: "return (0, eval)(arguments[0])", args: [expression] })).value;
  }

  /** @param {string} url */
  async navigate(url) {
    await this.call("Navigate", { url });
    await this.evaluate(`document.documentElement.dataset.errors = "";
      addEventListener("error", ({ message }) => (document.documentElement.dataset.errors += message))`);
  }

  async thrown() {
    return [await this.evaluate("document.documentElement.dataset.errors")].filter(Boolean);
  }

  /**
   * @param {number} from
   * @param {number} to
   * @param {number} y
   */
  async mouse(from, to, y) {
    const move = (/** @type {number} */ x) => ({ type: "pointerMove", x: Math.round(x), y: Math.round(y) });
    const actions = [move(from), { type: "pointerDown", button: 0 }, move(to), { type: "pointerUp", button: 0 }];
    await this.call("PerformActions", { actions: [{ type: "pointer", id: "mouse", actions }] });
  }

  /**
   * Presses them in turn, and then lets go of them.
   * @param {string[]} keys
   */
  async chord(...keys) {
    const actions = ["keyDown", "keyUp"].flatMap((type) => keys.map((key) => ({ type, value: KEYS[key] ?? key })));
    await this.call("PerformActions", { actions: [{ type: "key", id: "keyboard", actions }] });
  }

  async picture() {
    return (await this.call("TakeScreenshot", { full: false })).value;
  }
}
