// usage: node page.js CHECK PAGE
// What a user does on the flame graph page, and the figures that it must then show.
import assert from "node:assert/strict";
import { Browser } from "./browser.js";

const FRAME = "#flame .frame";

/** @type {(page: Browser, name: string) => Promise<number>} the percentage of the graph's width */
const width = async (page, name) =>
  Math.round(100 * (await page.box(FRAME, name)).width / (await page.box(FRAME, "all")).width);

/** @type {(page: Browser, level: number) => Promise<string[]>} */
const row = async (page, level) => (await page.texts(`${FRAME}[aria-level="${level}"]`)).sort();

/** @type {(page: Browser, id: string, text: string) => Promise<void>} */
const choose = (page, id, text) => page.evaluate(`{
  const list = document.getElementById("${id}");
  list.selectedIndex = [...list.options].findIndex((option) => option.text.includes("${text}"));
  list.dispatchEvent(new Event("change"));
}`);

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
    assert.ok(await brightness() > 200);
    await page.click("#theme");
    assert.ok(await brightness() < 60);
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

const [check, path] = process.argv.slice(2);
const browser = await Browser.start();
try {
  await browser.open(path);
  await CHECKS[check](browser);
  assert.deepEqual(browser.errors, []);
  assert.deepEqual(browser.requests.filter((url) => !/^(file|data):/.test(url)), []);
} finally {
  await browser.close();
}
