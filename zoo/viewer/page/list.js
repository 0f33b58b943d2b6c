// The list of the cohort. Only the rows in sight exist as elements, so its length costs nothing.

import { remember, state } from "./address.js";
import { byId, element, offer, short } from "./elements.js";

const ROW_HEIGHT = 26;
const VERDICT_SIGNS = { agree: "=", disagree: "≠", exclude: "⊘" };
const COLUMNS = {
  id: { head: "Case", title: "Case", text: (row) => row.id.replace(/^.*[\\/]/, "") },
  label: { head: "Label", title: "Label", text: (row) => short(row.label) },
  answer: { head: "Answer", title: "Answer", text: (row) => short(row.answer) },
  confidence: { head: "Conf.", title: "Confidence", text: (row) => row.confidence?.toFixed(2) },
  right: { head: "✓", title: "Right or wrong", text: (row) => ({ true: "✓", false: "✗" })[row.right] },
  unfamiliar: { head: "!", title: "Unfamiliar", text: (row) => (row.unfamiliar ? "!" : "") },
  verdict: {
    head: "✎", title: "Review", text: (row) => VERDICT_SIGNS[row.verdict] ?? (row.note ? "✎" : ""),
  },
};
const WIDTHS = { id: "3fr", label: "2fr", answer: "2fr", confidence: "3rem" };
const FILTERS = {
  "": ["All", () => true],
  wrong: ["Wrong", (row) => row.right === false],
  right: ["Right", (row) => row.right === true],
  unfamiliar: ["Unfamiliar", (row) => row.unfamiliar],
  open: ["No verdict yet", (row) => !row.verdict],
  agree: ["Agreed", (row) => row.verdict === "agree"],
  disagree: ["Disagreed", (row) => row.verdict === "disagree"],
  exclude: ["Excluded", (row) => row.verdict === "exclude"],
};
const collator = new Intl.Collator(undefined, { numeric: true });

const isBlank = (value) => (value ?? "") === "";

function compare(first, second) {
  const difference = Number(first) - Number(second);
  return Number.isNaN(difference) ? collator.compare(first, second) : difference;
}

export class CaseList {
  rows = [];
  shown = [];

  /** `open` is called with the id of the case that the user picks. */
  constructor(open) {
    this.open = open;
    for (const [key, { head, title }] of Object.entries(COLUMNS)) {
      const onclick = () => this.change({ sort: state.sort === key ? `-${key}` : key });
      const ariaLabel = `Sort by ${title}`;
      byId("columns").append(element("button", { title, ariaLabel, value: key, onclick }, head));
    }
    byId("search").oninput = (event) => this.change({ search: event.target.value });
    byId("only").onchange = (event) => this.change({ only: event.target.value });
    byId("list").onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(byId("list"));
  }

  setRows(rows) {
    this.rows = rows;
    // A column that is blank throughout gives its room to the others.
    this.columns = Object.keys(COLUMNS).filter((key) => key === "verdict" || rows.some((row) => !isBlank(row[key])));
    for (const button of byId("columns").children) button.hidden = !this.columns.includes(button.value);
    byId("list").parentElement.style.setProperty("--columns", this.columns.map((key) => WIDTHS[key] ?? "1.5rem").join(" "));
    this.filters = { ...FILTERS };
    for (const key of ["label", "answer"]) {
      const values = [...new Set(rows.map((row) => row[key]))].filter(Boolean).sort(compare);
      for (const value of values.length <= 20 ? values : []) {
        this.filters[`${key}:${value}`] = [`${COLUMNS[key].title}: ${value}`, (row) => row[key] === value];
      }
    }
    if (!Object.hasOwn(this.filters, state.only)) remember({ only: "" });
    offer(byId("only"), Object.entries(this.filters).map(([key, [text]]) => [key, text]), state.only);
    byId("search").value = state.search;
    this.change({});
  }

  change(changes) {
    remember(changes);
    const sought = state.search.trim().toLowerCase();
    const words = (row) => [row.id, row.label, row.answer, row.note].join("\n").toLowerCase();
    this.shown = this.rows.filter(this.filters[state.only][1]).filter((row) => words(row).includes(sought));
    const key = state.sort.replace(/^-/, "");
    const sign = key === state.sort ? 1 : -1;
    const order = (a, b) => (isBlank(a) || isBlank(b) ? isBlank(a) - isBlank(b) : sign * compare(a, b));
    if (key) this.shown.sort((a, b) => order(a[key], b[key]));
    for (const button of byId("columns").children) {
      if (button.value === key) button.dataset.order = sign > 0 ? "up" : "down";
      else delete button.dataset.order;
    }
    const [shown, all] = [this.shown, this.rows].map((rows) => rows.length.toLocaleString("en"));
    byId("count").textContent = `${shown} of ${all} cases. Arrow keys go to the next.`;
    byId("rows").style.height = `${this.shown.length * ROW_HEIGHT}px`;
    byId("list").scrollTop = 0;
    this.draw();
  }

  /** Open the case that lies `by` rows on. */
  step(by) {
    const at = this.shown.findIndex((row) => row.id === state.case);
    const next = this.shown[at < 0 ? 0 : at + by];
    if (next) this.open(next.id);
  }

  revealCurrent() {
    const list = byId("list");
    const top = this.shown.findIndex((row) => row.id === state.case) * ROW_HEIGHT;
    if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    this.draw();
  }

  draw() {
    const first = Math.floor(byId("list").scrollTop / ROW_HEIGHT);
    const inSight = this.shown.slice(first, first + Math.ceil(byId("list").clientHeight / ROW_HEIGHT) + 1);
    byId("rows").replaceChildren(...inSight.map((row, at) => this.line(row, first + at)));
  }

  line(row, position) {
    const cells = this.columns.map((key) => {
      const { title, text } = COLUMNS[key];
      const isBad = (key === "right" && row.right === false) || key === "unfamiliar";
      const hint = `${title}: ${row[key] ?? "not known"}`;
      return element("span", { title: hint, className: isBad ? "bad" : "" }, text(row) ?? "");
    });
    const ariaSelected = row.id === state.case;
    // Not on a click: saving a note draws the rows anew between the press and the release.
    const onpointerdown = () => this.open(row.id);
    const line = element("div", { className: "row", role: "option", ariaSelected, onpointerdown }, ...cells);
    line.style.top = `${position * ROW_HEIGHT}px`;
    return line;
  }
}
