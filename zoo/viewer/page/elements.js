// Making elements. Text only ever becomes a text node, so an id or a note is never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Fill a select with choices, each a value and its text, and select one of them. */
export function offer(select, choices, chosen) {
  select.replaceChildren(...choices.map(([value, text]) => new Option(text, value)));
  select.value = chosen;
}

/** A cell of a table, with a long decimal fraction cut to four digits. */
export function short(cell) {
  return /^-?\d+\.\d{5,}(e-?\d+)?$/.test(cell) ? String(Number(Number(cell).toPrecision(4))) : cell;
}

export function showFailure(error) {
  Object.assign(byId("failure"), { hidden: !error, textContent: error?.message ?? "" });
}
