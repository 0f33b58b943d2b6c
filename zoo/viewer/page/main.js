// Joins the list, the panes, the controls and the review to the state in the address.

import { readAddress, remember, state } from "./address.js";
import { Camera } from "./camera.js";
import { byId, offer, showFailure } from "./elements.js";
import { CaseList } from "./list.js";
import { Pane } from "./pane.js";
import { ReviewForm } from "./review.js";
import { ask } from "./server.js";

const LAYERS = ["heat", "tissue", "regions", "annotations"];
const STEPS = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };
const ZOOMS = { "+": 2, "=": 2, "-": 0.5 };

const cohort = await ask("cohort");
const list = new CaseList((id) => openCase(id).catch(showFailure));
const review = new ReviewForm(cohort.review, () => list.draw());
let panes = [];
let camera;
let latest; // the last request for panes; the answer to an earlier one is dropped

async function restore() {
  const models = cohort.models.map(({ name }, at) => [String(at), name]);
  if (!cohort.models[state.model]) remember({ model: "0" });
  if (!cohort.models[state.beside]) remember({ beside: "" });
  offer(byId("model"), models, state.model);
  offer(byId("beside"), [["", "nothing"], ...models], state.beside);
  byId("model-choice").hidden = byId("beside-choice").hidden = models.length < 2;
  await review.save();
  const [{ rows }, { opinions }] = await Promise.all([
    ask("rows", { model: state.model }),
    ask("review").catch((error) => (showFailure(error), { opinions: [] })),
  ]);
  const given = new Map(opinions);
  list.setRows(rows.map((row) => Object.assign(row, given.get(row.id))));
  await openCase(rows.some((row) => row.id === state.case) ? state.case : (list.shown[0] ?? rows[0]).id);
}

async function openCase(id) {
  remember(id === state.case ? {} : { case: id, view: "" });
  document.title = `${id} - zoo view`;
  list.revealCurrent();
  review.show(list.rows.find((row) => row.id === id), state.model);
  await showPanes();
}

async function showPanes() {
  for (const pane of panes) pane.root.ariaBusy = true;
  const queries = [state.model, state.beside].filter(Boolean).map((model) => (
    { model, case: state.case, class: state.class }
  ));
  camera?.stop();
  camera = undefined;
  const asked = (latest = Promise.all(queries.map((query) => ask("case", query))));
  const scenes = await asked;
  if (asked !== latest) return;
  for (const pane of panes) pane.remove();
  panes = scenes.map((scene, at) => {
    const { name, caveat } = cohort.models[queries[at].model];
    return new Pane(scene, queries[at], `${state.case} · ${name}`, caveat);
  });
  byId("panes").append(...panes.map((pane) => pane.root));
  showControls(scenes);
  const framed = scenes.find((scene) => scene.has_picture) ?? scenes.find((scene) => scene.bounds);
  if (!framed) return;
  const { clientWidth, clientHeight } = panes[0].part(".plot");
  const [x, y, scale] = state.view.split(",").map(Number);
  const view = Number.isFinite(x + y) && scale > 0 ? { x, y, scale } : null;
  const own = new Camera(framed.bounds, clientWidth, clientHeight, view, () => own === camera && moved());
  camera = own;
  for (const pane of panes) pane.start(camera);
  setLayers({});
}

function showControls(scenes) {
  const classes = [...new Set(scenes.flatMap((scene) => scene.classes))];
  const chosen = classes.includes(state.class) ? state.class : scenes[0].class;
  offer(byId("class"), classes.map((name) => [name, name]), chosen);
  byId("class-choice").hidden = classes.length < 2;
  const present = scenes.flatMap((scene) => [...scene.layers, scene.annotations.length && "annotations"]);
  for (const control of document.querySelectorAll("[data-layer]")) {
    control.hidden = !present.includes(control.dataset.layer);
  }
}

function moved() {
  const { x, y, scale } = camera.view;
  remember({ view: [x.toFixed(1), y.toFixed(1), scale.toPrecision(5)].join() });
  for (const pane of panes) pane.moved();
}

function setLayers(changes) {
  remember(changes);
  const off = state.off.split(",");
  for (const layer of LAYERS) byId(layer).checked = !off.includes(layer);
  byId("opacity").value = state.opacity;
  for (const pane of panes) pane.plot?.setLayers(off, byId("opacity").valueAsNumber);
}

function choose(key, then) {
  byId(key).onchange = ({ target }) => {
    remember({ [key]: target.value });
    target.blur(); // so that the arrow keys go back to the list
    then().catch(showFailure);
  };
}

choose("model", restore);
choose("beside", showPanes);
choose("class", showPanes);
for (const layer of LAYERS) {
  byId(layer).onchange = () => setLayers({ off: LAYERS.filter((one) => !byId(one).checked).join() });
}
byId("opacity").oninput = ({ target }) => setLayers({ opacity: target.value });
for (const id of ["opacity", "only"]) {
  byId(id).addEventListener(id === "only" ? "change" : "pointerup", ({ target }) => target.blur());
}
byId("zoom-in").onclick = () => camera?.zoom(2);
byId("zoom-out").onclick = () => camera?.zoom(0.5);
byId("fit").onclick = () => camera?.fly(camera.whole);

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") target.blur();
  const isForList = target.matches("#search") && ["ArrowDown", "ArrowUp"].includes(key);
  const isTyping = target.matches("textarea, select, input:not([type=checkbox])") && !isForList;
  if (isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
  if (key in STEPS) list.step(STEPS[key]);
  else if (key in ZOOMS) camera?.zoom(ZOOMS[key]);
  else if (key === "h") byId("heat").click();
  else return;
  event.preventDefault();
}, true);

addEventListener("hashchange", () => {
  readAddress();
  restore().catch(showFailure);
});

// A plot has a fixed size, so it is made anew when its pane's size changes.
let resizing;
new ResizeObserver(() => {
  clearTimeout(resizing);
  resizing = setTimeout(() => {
    const place = panes[0]?.part(".plot");
    const isOutgrown = camera && (place.clientWidth !== camera.width || place.clientHeight !== camera.height);
    if (isOutgrown) showPanes().catch(showFailure);
  }, 150);
}).observe(byId("panes"));

readAddress();
await restore().catch(showFailure);
