// The columns and filters of the list. Each is offered only if some row has a use for it.

import { percent, short } from "./elements.js";

const VERDICT_SIGNS = { agree: "=", disagree: "≠", exclude: "⊘" };
const MOST_CHOICES = 20;
const POOR = 0.1; // the share of the tissue from which the commands also mention its faults
const collator = new Intl.Collator(undefined, { numeric: true });
const decimals = (count) => (value) => value.toFixed(count);

export const COLUMNS = {
  id: { head: "Case", text: String },
  label: { head: "Label", text: short },
  time: { head: "Time", text: short },
  event: { head: "Event", text: (value) => (value ? "yes" : "no") },
  answer: { head: "Answer", text: short },
  risk: { head: "Risk", text: decimals(3) },
  confidence: { head: "Conf.", title: "Confidence", text: decimals(2) },
  probability: { head: "Prob.", title: "Probability", text: decimals(2) },
  score: { head: "Score", text: decimals(2) },
  margin: { head: "Margin", title: "Margin to the nearest threshold", text: decimals(3) },
  right: { head: "✓", title: "Right or wrong", text: (value) => (value ? "✓" : "✗"), isBad: (value) => !value },
  unusable: { head: "Poor", title: "Tissue that is blurred or under ink", text: percent, isBad: (value) => value >= POOR },
  unfamiliar: { head: "!", title: "Unfamiliar", text: () => "!", isBad: () => true },
  verdict: { head: "✎", title: "Review", text: (value) => VERDICT_SIGNS[value] ?? "✎" },
};

/** The columns in which a low value means an uncertain answer, the most telling first. */
export const CERTAINTIES = ["margin", "confidence", "score"];

const BY_ANSWER = {
  wrong: ["Wrong", (row) => row.right === false],
  right: ["Right", (row) => row.right === true],
  withheld: ["Withheld", (row) => row.answer === "withheld"],
  unfamiliar: ["Unfamiliar", (row) => row.unfamiliar],
  poor: ["Blurred or inked", (row) => row.unusable >= POOR],
  event: ["With an event", (row) => row.event === 1],
  censored: ["Censored", (row) => row.event === 0],
};
const BY_REVIEW = {
  open: ["No verdict yet", (row) => !(row.verdict in VERDICT_SIGNS)],
  agree: ["Agreed", (row) => row.verdict === "agree"],
  disagree: ["Disagreed", (row) => row.verdict === "disagree"],
  exclude: ["Excluded", (row) => row.verdict === "exclude"],
};

export function compare(first, second) {
  const difference = Number(first) - Number(second);
  return Number.isNaN(difference) ? collator.compare(first, second) : difference;
}

/** The filters for these `rows`, each with its text and its test. */
export function filtersFor(rows) {
  const useful = Object.entries(BY_ANSWER).filter(([, [, test]]) => rows.some(test));
  const filters = new Map([["", ["All", () => true]], ...useful, ...Object.entries(BY_REVIEW)]);
  for (const key of ["label", "answer"]) {
    const values = [...new Set(rows.map((row) => row[key]))].filter((value) => value && value !== "withheld");
    for (const value of values.length <= MOST_CHOICES ? values.sort(compare) : []) {
      filters.set(`${key}:${value}`, [`${COLUMNS[key].head}: ${short(value)}`, (row) => row[key] === value]);
    }
  }
  return filters;
}

/** A row of the list with the reader's `opinion`. A corrected label decides what is right. */
export function reviewed(row, opinion) {
  if (!opinion) return row;
  const { verdict, note, label } = opinion;
  const line = { ...row, note, verdict: verdict || "noted" };
  if (label) line.label = label;
  if (label && "confidence" in row) line.right = label === row.answer;
  return line;
}

/** How many characters all `ids` share as their folder. The list leaves those out. */
export function sharedFolderLength(ids) {
  let folder = ids[0]?.match(/^.*[\\/]/)?.[0] ?? "";
  for (const id of ids) {
    while (!id.startsWith(folder)) folder = folder.slice(0, -1).match(/^.*[\\/]/)?.[0] ?? "";
  }
  return folder.length;
}
