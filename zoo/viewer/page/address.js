// The state of the page, kept after the # of its address so that the address restores it.

const DEFAULTS = {
  case: "", model: "0", beside: "", class: "", opacity: "0.7", off: "",
  search: "", only: "", sort: "",
  view: "", // x and y of the centre in level-0 pixels, and how many of them one screen pixel spans
};
let pending;

export const state = { ...DEFAULTS };

export function readAddress() {
  Object.assign(state, DEFAULTS, Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
}

export function remember(changes) {
  Object.assign(state, changes);
  // Browsers limit how often an address may change, and a drag changes the view in every frame.
  pending ??= setTimeout(() => {
    pending = undefined;
    const changed = Object.entries(state).filter(([key, value]) => value !== DEFAULTS[key]);
    history.replaceState(null, "", `#${new URLSearchParams(changed)}`);
  }, 150);
}
