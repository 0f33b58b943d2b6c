// Making elements. Text only ever becomes a text node, so an id or a note is never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const lastInputs = new WeakMap();

/** Whether `inputs` differ from those of the last call for this `owner`. It spares a redrawing. */
export function isNew(owner, ...inputs) {
  const last = lastInputs.get(owner);
  lastInputs.set(owner, inputs);
  return last?.length !== inputs.length || inputs.some((input, at) => input !== last[at]);
}

/** Fill a select with choices, each a value and its text, and select one of them. */
export function offer(select, choices, chosen) {
  if (isNew(select, JSON.stringify(choices))) {
    select.replaceChildren(...choices.map(([value, text]) => new Option(text, value)));
  }
  if (select.value !== chosen) select.value = chosen;
}

/** Make each of the distinct `messages` a paragraph of `place`. */
export function say(place, messages) {
  const distinct = [...new Set(messages)].filter(Boolean);
  if (isNew(place, ...distinct)) place.replaceChildren(...distinct.map((text) => element("p", {}, text)));
}

/** A cell of a table, with a long decimal fraction cut to four digits. */
export function short(cell) {
  return /^-?\d+\.\d{5,}(e-?\d+)?$/.test(cell) ? String(Number(Number(cell).toPrecision(4))) : String(cell);
}

export function percent(share) {
  return `${Math.round(100 * share)}%`;
}
