// One model's answer for the open case: its heading, picture, legend, top tiles and caveat.

import { byId, element, short } from "./elements.js";
import { annotationColours, SlidePlot } from "./plot.js";
import { ask, link } from "./server.js";

const TILES_ACROSS = 3; // the view's shorter side after flying to a top tile

function summary(row) {
  if (!row) return "No answer";
  const confidence = row.confidence === null ? "" : ` (${row.confidence.toFixed(2)})`;
  const verdict = { true: " Right.", false: " Wrong." }[row.right] ?? "";
  return `Answer: ${short(row.answer)}${confidence}.${row.label && ` Label: ${short(row.label)}.`}${verdict}`;
}

function legend(scene) {
  const parts = [];
  if (scene.scale) {
    const { title, meaning, ticks, colours } = scene.scale;
    const ramp = element("div", { className: "ramp" });
    const stops = colours.map(([red, green, blue, alpha]) => `rgb(${red} ${green} ${blue} / ${alpha / 255})`);
    ramp.style.background = `linear-gradient(to right, ${stops}), #d1d1d1`;
    const marks = element("div", { className: "ticks" }, ...ticks.map((tick) => element("span", {}, tick)));
    parts.push(element("div", { title: meaning }, title, ramp, marks));
  }
  for (const [name, colour] of [...Object.entries(scene.key), ...annotationColours(scene)]) {
    const swatch = element("i");
    swatch.style.background = colour;
    parts.push(element("div", {}, swatch, name));
  }
  return parts;
}

export class Pane {
  /** `query` names the model, the case and the class, and `scene` is the server's answer to it. */
  constructor(scene, query, title, caveat) {
    Object.assign(this, { scene, query, root: byId("pane").content.firstElementChild.cloneNode(true) });
    const { row } = scene;
    Object.assign(this.part("h1"), { textContent: title, title });
    this.part("summary").append(summary(row));
    // A table that marks a case as unfamiliar also says so in its message.
    if (row?.unfamiliar && !row.cells.message) this.say("Unlike the training data: do not trust the answer.");
    for (const [column, cell] of Object.entries(row?.cells ?? {}).filter(([, cell]) => cell)) {
      this.part("dl").append(element("dt", {}, column), element("dd", {}, short(cell)));
    }
    for (const message of new Set([row?.cells.message, ...scene.messages])) if (message) this.say(message);
    this.part(".legend").append(...legend(scene));
    this.part(".legend").hidden = !this.part(".legend").children.length;
    this.part(".top-tiles").append(...scene.top.map((tile, at) => this.topTile(tile, at + 1)));
    const sentences = [scene.caveat || caveat, scene.scale?.meaning].filter(Boolean);
    Object.assign(this.part(".caveat"), { textContent: sentences.join(" "), hidden: !sentences.length });
    this.root.ariaBusy = Boolean(scene.bounds);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  say(message) {
    this.part(".messages").append(element("p", {}, message));
  }

  topTile(tile, rank) {
    const onclick = () => this.camera.fly({
      x: tile.x + tile.side / 2,
      y: tile.y + tile.side / 2,
      scale: (TILES_ACROSS * tile.side) / Math.min(this.camera.width, this.camera.height),
    });
    const button = element("button", { onclick }, `${rank}: ${tile.score}`);
    const src = link("tile", { ...this.query, index: tile.index });
    if (this.scene.has_picture) button.prepend(element("img", { src, alt: "", fetchPriority: "low" }));
    return button;
  }

  /** Draw the picture, once the pane is in the page and has its size. */
  start(camera) {
    if (!this.scene.bounds) return;
    this.camera = camera;
    this.plot = new SlidePlot(this.part(".plot"), this.scene, this.query, camera);
    this.watch = setInterval(() => this.checkProgress(), 100);
    this.part(".plot").onmousemove = (event) => this.hover(event);
    this.part(".plot").onmouseleave = () => this.hover(null);
    this.part(".plot").addEventListener("pointerdown", () => camera.stop(), true);
    this.moved();
  }

  async checkProgress() {
    const { isLoading, failed } = this.plot.progress();
    this.root.ariaBusy = isLoading || Boolean(this.camera.flight) || performance.now() - this.movedAt < 200;
    if (!failed || this.hasFailed) return;
    this.hasFailed = true;
    const response = await fetch(failed).catch(() => null);
    if (!response?.ok) this.say(response ? await response.text() : "The viewer has stopped.");
  }

  moved() {
    if (!this.camera) return;
    [this.movedAt, this.root.ariaBusy, this.part(".hover").hidden] = [performance.now(), true, true];
    const perPixel = this.camera.view.scale * (this.scene.mpp ?? 1);
    const longest = perPixel * Math.min(160, this.camera.width / 4);
    const decade = 10 ** Math.floor(Math.log10(longest));
    const length = Number((decade * [5, 2, 1].find((step) => step * decade <= longest)).toPrecision(1));
    const microns = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
    const bar = this.part(".scale-bar");
    Object.assign(bar, { hidden: false, textContent: this.scene.mpp ? microns : `${length} px` });
    bar.style.width = `${length / perPixel}px`;
  }

  /** Show the score under the pointer. One question is open at a time, as a tunnel may be slow. */
  async hover(event) {
    const [tip, box] = [this.part(".hover"), this.part(".plot").getBoundingClientRect()];
    this.pointer = event && !event.buttons && this.scene.scale ? event : null;
    if (!this.pointer) tip.hidden = true;
    if (!this.pointer || this.isAsking) return;
    const [left, top] = [event.clientX - box.left, event.clientY - box.top];
    this.isAsking = true;
    const { tile } = await ask("score", { ...this.query, ...this.camera.pointAt(left, top) }).catch(() => ({}));
    this.isAsking = false;
    tip.hidden = !tile || !this.pointer;
    tip.textContent = tile ? `${this.scene.scale.title}: ${tile.score}` : "";
    tip.style.left = `${Math.min(left + 14, box.width - tip.offsetWidth)}px`;
    tip.style.top = `${Math.min(top + 14, box.height - tip.offsetHeight)}px`;
    if (this.pointer !== event) this.hover(this.pointer);
  }

  remove() {
    clearInterval(this.watch);
    this.plot?.remove();
    this.root.remove();
  }
}
