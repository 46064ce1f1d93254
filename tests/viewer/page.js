// usage: node page.js [--firefox] [--dark] [--narrow] [--keys] [--shot PREFIX] CHECK PAGE [CHECK PAGE]...
// What a user does on the flame graph page, and the figures that it must then show. With --keys,
// the checks that go through `activate` and `zoomTo` use no mouse.
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { Chromium } from "./chromium.js";
import { Firefox } from "./firefox.js";

/** @typedef {import("./browser.js").Driver} Browser */

const FLAG = /** @type {const} */ ({ type: "boolean" });
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { firefox: FLAG, dark: FLAG, narrow: FLAG, keys: FLAG, shot: { type: "string" } },
});

const FRAME = "#flame .frame";

/** @type {(page: Browser, name: string) => Promise<number>} the percentage of the graph's width */
const width = async (page, name) =>
  Math.round(100 * (await page.box(FRAME, name)).width / (await page.box(FRAME, "all")).width);

/** @type {(page: Browser, level: number) => Promise<string[]>} */
const row = async (page, level) => (await page.texts(`${FRAME}[aria-level="${level}"]`)).sort();

/** @type {(page: Browser, test: string) => Promise<void>} presses Tab until `test` holds of the focused `e` */
async function tabTo(page, test) {
  const reached = () => page.evaluate(`((e) => ${test})(document.activeElement)`);
  if (!await reached()) await page.evaluate("document.querySelector('button').focus()");
  for (let tabs = 0; !await reached(); tabs++) {
    assert.ok(tabs < 60, `Tab never reaches ${test}`);
    await page.press("Tab");
  }
}

/** @type {(page: Browser, selector: string, text?: string) => Promise<void>} */
async function activate(page, selector, text) {
  if (!options.keys) return page.click(selector, text);
  await tabTo(page, `e.matches("${selector}") && e.textContent === (${JSON.stringify(text)} ?? e.textContent)`);
  await page.press("Enter");
}

/** @type {(page: Browser, name: string) => Promise<void>} by keys, it must be on the leftmost branch */
async function zoomTo(page, name) {
  if (!options.keys) return page.click(FRAME, name);
  await tabTo(page, 'e.id === "flame"');
  for (let depth = 0; await page.text("#cursor") !== name; depth++) {
    assert.ok(depth < 10, `the arrows never reach ${name}`);
    await page.press("ArrowDown");
  }
  await page.press("Enter");
}

/** @type {(page: Browser, id: string, text: string) => Promise<void>} a list's popup takes no made-up clicks */
async function choose(page, id, text) {
  if (!options.keys) {
    return page.evaluate(`{
      const list = document.getElementById("${id}");
      list.selectedIndex = [...list.options].findIndex((option) => option.text.includes("${text}"));
      list.dispatchEvent(new Event("change"));
    }`);
  }
  await tabTo(page, `e.id === "${id}"`);
  for (let steps = 0; !(await page.text(`#${id} :checked`)).includes(text); steps++) {
    assert.ok(steps < 20, `the arrows never reach ${text}`);
    await page.press("ArrowDown");
  }
}

/** @type {(page: Browser, name: string) => Promise<Record<string, string>>} the cells that can be seen */
const cellsOf = (page, name) => page.evaluate(`{
  const cells = [...document.querySelector("#functions td button[title='${name}']").closest("tr").cells];
  const titles = document.querySelectorAll("#functions th");
  Object.fromEntries(cells.filter((cell) => cell.offsetWidth && cell.getBoundingClientRect().right <= innerWidth)
    .map((cell) => [titles[cell.cellIndex].textContent, cell.textContent]));
}`);

/** @type {(page: Browser) => Promise<string[]>} all that tells one view from another */
const everything = (page) =>
  page.texts(`${FRAME}, #selected, #matched, :checked, [aria-pressed=true], #chosen:not([hidden]), #functions`);

/** @type {(page: Browser) => Promise<string>} */
const firstFunction = async (page) => (await page.texts("#functions tbody tr"))[0];

/** @type {Record<string, (page: Browser) => Promise<void>>} */
const CHECKS = {
  async zoom(page) {
    assert.equal(await page.text("#selected"), "1,000 samples");
    assert.equal(await width(page, "parse"), 40);
    await page.click(FRAME, "serve");
    assert.match(await page.text("#details"), /^serve700 samples, 70/);
    assert.equal(await width(page, "serve"), 100);
    assert.equal(await width(page, "parse"), 57);
    assert.ok(!(await page.texts(FRAME)).includes("query"));
    await page.click("#reset");
    assert.equal(await width(page, "parse"), 40);
  },
  async search(page) {
    await page.press("/", ..."alloc");
    assert.match(await page.text("#matched"), /^Matched 30(\.0+)?% \(300 samples\)$/);
    assert.deepEqual(await page.texts(`${FRAME}.match`), ["alloc", "alloc"]);
    await page.click("#reset");
    await page.press("/", ..."render");
    assert.match(await page.text("#matched"), /\(200 samples\)$/, "recursion counts once");
  },
  async invert(page) {
    await page.click("#invert");
    assert.deepEqual(await row(page, 2), ["[kernel.kallsyms]", "alloc", "parse", "query"]);
    assert.equal(await width(page, "alloc"), 30);
    await page.press("i");
    assert.deepEqual(await row(page, 2), ["db", "gc", "web"]);
  },
  async range(page) {
    await page.drag("#timeline", 0.45, 0.55);
    const [, selected] = (await page.text("#selected")).match(/^(\d+) samples selected/) ?? assert.fail();
    assert.ok(Math.abs(Number(selected) - 100) <= 15, `${selected} samples in a tenth of the time`);
    assert.equal(await width(page, "alloc"), 100);
    assert.ok(!(await page.texts(FRAME)).includes("parse"));
  },
  async pick(page) {
    await choose(page, "process", "web");
    assert.match(await page.text("#selected"), /^800 samples selected \(80/);
    await choose(page, "thread", "gc");
    assert.match(await page.text("#selected"), /^100 samples selected \(10/);
    assert.match(await firstFunction(page), /alloc/);
  },
  async sort(page) {
    assert.match(await firstFunction(page), /parse/);
    await page.click("#functions th button", "Total");
    assert.match(await firstFunction(page), /main|serve/);
  },
  async keyboard(page) {
    for (let tabs = 0; await page.evaluate("document.activeElement.id") !== "flame"; tabs++) {
      assert.ok(tabs < 20, "Tab never reaches the graph");
      await page.press("Tab");
    }
    await page.press("ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown");
    assert.equal(await page.text("#cursor"), "query");
    await page.press("Enter");
    assert.equal(await width(page, "query"), 100);
    await page.press("Escape");
    assert.equal(await width(page, "query"), 20);
  },
  async theme(page) {
    const brightness = async () => Number((await page.box("body")).colour.match(/\d+/));
    assert.ok(options.dark ? await brightness() < 60 : await brightness() > 200);
    await activate(page, "#theme");
    assert.ok(options.dark ? await brightness() > 200 : await brightness() < 60);
  },
  async colours(page) {
    const names = ["work", "[kernel.kallsyms]", "[blocked]", "[runnable]"];
    const colours = new Set();
    for (const name of names) colours.add((await page.box(FRAME, name)).colour);
    assert.equal(colours.size, names.length);
    assert.equal(await width(page, "[blocked]"), 60);
  },
  async diff(page) {
    assert.deepEqual(await page.texts(`${FRAME}.rose`), ["parse"]);
    assert.deepEqual(await page.texts(`${FRAME}.fell`), ["render", "render", "alloc"]);
    await page.click("#sides");
    assert.equal(await width(page, "parse"), 10);
  },
  async address(page) {
    const start = await everything(page);
    await choose(page, "process", "web");
    const picked = await everything(page);
    await zoomTo(page, "serve");
    const zoomed = await everything(page);
    await page.press("/", ..."alloc", "Enter");
    const searched = await everything(page);
    await activate(page, "#functions th button", "Total");
    await activate(page, "#functions td button", "alloc");
    const [last, address] = [await everything(page), await page.evaluate("location.href")];
    await page.back();
    await page.back();
    for (const view of [searched, zoomed, picked, start]) {
      assert.deepEqual(await everything(page), view);
      if (view !== start) await page.back();
    }
    await page.open(address);
    assert.deepEqual(await everything(page), last);
    assert.equal(await width(page, "serve"), 100);
  },
  async garbage(page) {
    const start = await everything(page);
    const [address] = (await page.evaluate("location.href")).split("#");
    const markup = "<img src=x onerror=alert(1)>";
    const fields = "event trace process thread lanes from to invert base zoom chosen sort theme __proto__".split(" ");
    const everywhere = fields.map((field) => `${field}=${markup}`).join("&");
    for (const hash of ["%%%=&&\ufffd=%ff", "from=1e99&to=-5&zoom=..", everywhere]) {
      await page.open(`${address}#${hash}`);
      assert.deepEqual(await everything(page), start);
    }
    await page.open(`${address}#search=${markup}(`);
    assert.equal(await page.evaluate("document.getElementById('search').value"), `${markup}(`);
    assert.equal(await page.evaluate("document.images.length"), 0);
  },
  async names(page) {
    await choose(page, "process", "cc1 (all 3)");
    assert.match(await page.text("#selected"), /^600 samples selected/);
    await activate(page, "#add-process");
    assert.match(await page.text("#selected"), /^900 samples selected/);
    assert.deepEqual(await row(page, 2), ["as", "cc1"]);
    await activate(page, "#lane-names button", "cc1 (5000011)");
    assert.match(await page.text("#selected"), /^200 samples selected/);
  },
  async zoomedSearch(page) {
    await zoomTo(page, "serve");
    await page.press("/", ..."alloc");
    assert.match(await page.text("#matched"), /^Matched 28.57% \(200 samples\)/);
  },
  async reset(page) {
    const start = await everything(page);
    await activate(page, "#invert");
    await zoomTo(page, "parse");
    await activate(page, "#reset");
    assert.deepEqual(await everything(page), start);
  },
  async copy(page) {
    await zoomTo(page, "Compiler::Parse");
    await (options.keys ? page.press("c") : page.click("#copy"));
    await page.press("/");
    await page.chord("Control", "v");
    const pasted = await page.evaluate("document.getElementById('search').value");
    assert.equal(pasted, "void [cc] Front.Compiler::Parse(int32)");
  },
  async neighbours(page) {
    await activate(page, "#functions td button", "render");
    assert.deepEqual(await page.texts("#callers li"), ["serve200.0 ms100.00%", "render200.0 ms100.00%"]);
    await activate(page, "#callees button", "alloc");
    assert.deepEqual(await page.texts("#callers .name, #callers .share"), ["render", "66.67%", "collect", "33.33%"]);
    assert.deepEqual(await page.texts("#callees .name"), ["(its own code)"]);
  },
  async states(page) {
    const { Running, Runnable, Blocked, Total } = await cellsOf(page, "main");
    assert.deepEqual([Total, Running, Runnable, Blocked], ["100.00%", "300.0 ms", "100.0 ms", "600.0 ms"]);
    assert.equal((await cellsOf(page, "[kernel.kallsyms]")).Total, "70.00%");
    assert.equal(await width(page, "[kernel.kallsyms]"), 70);
    await zoomTo(page, "main");
    assert.match(await page.text("#details"), /running 300.0 ms · blocked 600.0 ms · runnable 100.0 ms/);
    assert.equal((await page.texts("#overview :is(.jit, .blocked, .runnable)")).length, 3);
  },
  async diffTable(page) {
    const cells = await cellsOf(page, "parse");
    assert.deepEqual([cells["Self change"], cells["Base time"], cells["Total time"]],
      ["+30.00%", "200.0 ms", "400.0 ms"]);
    assert.ok((await page.box("#functions td", "parse")).width > 180);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
  },
  async clock(page) {
    assert.match(await page.text("#about"), /2026-03-01 14:03:10/);
    assert.deepEqual(await page.texts("#lane-names button"), ["web (5000001)", "db (5000002)"]);
    const [timeline, mark] = [await page.box("#timeline"), await page.box(".throttled")];
    assert.ok(Math.abs((mark.x - timeline.x) / timeline.width - 0.25) < 0.01);
    assert.ok(Math.abs(mark.width / timeline.width - 0.5) < 0.01);
    await page.drag("#timeline", 0.405, 0.605);
    assert.match(await page.text("#clock"), /^14:03:10.40\d-14:03:10.60\d$/);
  },
  async events(page) {
    assert.equal(await page.text("#selected"), "3.0 MiB");
    await choose(page, "event", "allocated");
    assert.equal(await page.text("#selected"), "120.0 KiB");
    assert.deepEqual(await row(page, 4), ["churn"]);
  },
  async folded(page) {
    assert.deepEqual(await row(page, 2), ["main"]);
    assert.equal(await width(page, "solve"), 75);
    await page.click("#invert");
    assert.deepEqual(await row(page, 3), ["main", "main"]);
  },
  async hostile(page) {
    const names = await page.texts(FRAME);
    assert.ok(names.includes("</script><img src=x onerror=alert(1)><!--"));
    assert.ok(names.includes("Größe_関数"));
    await page.click(FRAME, "Cart::Add");
    assert.match(await page.text("#details"), /^instance void \[Shop\] Shop.Cart::Add\(int32\)/);
    assert.equal(await page.evaluate("document.images.length"), 0);
    assert.equal(await page.text("#selected"), "120 samples");
    assert.equal(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
  },
  async time(page) {
    console.log(Math.round(await page.evaluate("performance.now()")));
    assert.equal(await page.text("#selected"), "100,000 samples");
  },
  async verdict(page) {
    assert.match(await page.text("#figures"), /% named.*% whole stacks.*0 lost/);
    assert.match(await page.text("#problems"), /approximate.*fix: /);
    assert.ok((await page.box("#problems")).y < (await page.box("#flame")).y);
    assert.ok(Math.abs(await width(page, "hot_a") - 75) <= 12);
  },
};

const browser = options.firefox ? new Firefox() : new Chromium();
try {
  await browser.start({ width: options.narrow ? 700 : 1280, height: 900, dark: Boolean(options.dark) });
  for (let at = 0; at < positionals.length; at += 2) {
    const [check, path] = positionals.slice(at);
    await browser.open(path);
    await CHECKS[check](browser).catch((error) => {
      console.error(`${check}:`, error);
      process.exitCode = 1;
    });
    assert.deepEqual(await browser.thrown(), []);
    if (options.shot) await browser.screenshot(`${options.shot}${check}.png`);
  }
} finally {
  await browser.close();
}
