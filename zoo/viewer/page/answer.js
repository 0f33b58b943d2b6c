// A model's answer in words, above its picture.

import { element, percent, short } from "./elements.js";

const FEWEST_SHOWN = 4; // outputs; all of them are in the details

/** The answer and what is known of the case. `corrected` is a label that the reader set. */
export function summary(row, corrected) {
  if (!row) return "No answer";
  const { risk, score } = row.figures;
  const isRanked = row.findings.length && score !== undefined;
  const parts = [`${isRanked ? "Highest score" : "Answer"}: ${short(row.answer)}.`];
  if (typeof risk === "number") parts.push(`Risk: ${risk.toFixed(3)}.`);
  if (corrected) parts.push(`Label: ${short(corrected)}, ${row.label ? `corrected from ${short(row.label)}` : "as you set it"}.`);
  else if (row.label) parts.push(`Label: ${short(row.label)}.`);
  const right = corrected && "confidence" in row.figures ? corrected === row.answer : row.right;
  if (right !== null) parts.push(right ? "Right." : "Wrong.");
  return parts.join(" ");
}

/** Each class or finding with its own number: those of the answer or label, and the next likeliest. */
export function outputs(row, chosen) {
  const lead = ({ value, threshold }) => value - (threshold ?? 0);
  const classes = [...(row?.classes ?? [])].sort((a, b) => b.value - a.value);
  const all = [...classes, ...[...(row?.findings ?? [])].sort((a, b) => lead(b) - lead(a))];
  const shown = all.filter((one, at) => at < FEWEST_SHOWN || one.is_answer || one.is_present || one.name === chosen);
  const chips = shown.map((one) => element("li", { className: one.is_answer ? "found" : "" }, describe(one)));
  if (row?.classes.length && row.cells.threshold && all.every((one) => one.threshold === null)) {
    chips.push(element("li", {}, `threshold ${short(row.cells.threshold)}, for a class that this folder does not record`));
  }
  if (shown.length < all.length) chips.push(element("li", {}, `${all.length - shown.length} more in the details`));
  if (row?.cells.tissue_mm2) chips.push(element("li", {}, quality(row.cells)));
  return chips;
}

/** Every cell of the case's row. */
export function details(row) {
  const cells = Object.entries(row?.cells ?? {}).filter(([, cell]) => cell);
  return cells.flatMap(([column, cell]) => [element("dt", {}, column), element("dd", {}, short(cell))]);
}

export function warnings(row, { judged, unknown_label: unknown }) {
  return [
    // A table that marks a case as unfamiliar also says so in its message.
    row?.cells.message || (row?.unfamiliar && "Unlike the training data: do not trust the answer."),
    judged && `The verdict was given to another answer: ${short(judged)}.`,
    unknown && `The review has the unknown label '${unknown}', so nothing is judged by it. Set the label below, or mend the file.`,
  ];
}

/** A warning if a correction makes the labels differ. Each side has a model's `about`, `row` and `corrected` label. */
export function labelConflict(sides) {
  if (sides.length < 2 || !sides.every(({ row }) => row)) return "";
  const labels = sides.map(({ row, corrected }) => corrected || row.label);
  // Models of different targets have different labels anyway.
  const suitsAll = (label) => sides.every(({ about }) => about.predicts_numbers || about.classes.includes(label) || about.findings.length);
  if (labels[0] === labels[1] || !sides.some(({ corrected }) => corrected && suitsAll(corrected))) return "";
  const each = sides.map(({ about, corrected }, at) => `${short(labels[at] || "none")}${corrected ? " (corrected)" : ""} in ${about.name}`);
  return `The labels conflict: ${each.join(", but ")}. A correction counts only for its own pane.`;
}

function quality({ tissue_mm2: area, blurred_share: blurred, marked_share: marked }) {
  const [mm2, soft, inked] = [area, blurred, marked].map((cell) => Number(cell.replace(",", ".")));
  return `${Number(mm2.toPrecision(3))} mm², ${percent(soft)} blurred, ${percent(inked)} under ink`;
}

function describe({ name, value, is_probability: isProbability, threshold }) {
  const number = `${isProbability ? "" : "score "}${value.toFixed(3)}`;
  return `${name} ${number}${threshold === null ? "" : ` (threshold ${threshold.toFixed(3)})`}`;
}
