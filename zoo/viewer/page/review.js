// The verdict and the note of the open case. Each change is saved without being asked.

import { byId, showFailure } from "./elements.js";
import { request } from "./server.js";

const PAUSE = 400; // milliseconds after the last key

export class ReviewForm {
  saving = Promise.resolve();
  unsaved = new Map(); // from a row to the model whose answer it is

  /** `changed` is called when a row's verdict or note has changed. */
  constructor(file, changed) {
    this.changed = changed;
    this.buttons = [...byId("verdicts").querySelectorAll("button")];
    byId("saved").title = file;
    for (const button of this.buttons) {
      button.onclick = () => this.edit({ verdict: this.row.verdict === button.value ? "" : button.value }, 0);
    }
    byId("note").oninput = (event) => this.edit({ note: event.target.value }, PAUSE);
    byId("note").onblur = () => this.save();
    addEventListener("beforeunload", (event) => {
      this.save();
      if (this.unsaved.size) event.preventDefault();
    });
  }

  show(row, model) {
    this.save();
    Object.assign(this, { row, model });
    byId("review").hidden = !row;
    byId("note").value = row?.note ?? "";
    byId("saved").value = "";
    this.showVerdict();
  }

  showVerdict() {
    for (const button of this.buttons) button.ariaPressed = button.value === this.row?.verdict;
  }

  edit(changes, delay) {
    this.unsaved.set(Object.assign(this.row, changes), this.model);
    this.showVerdict();
    this.changed();
    byId("saved").value = "Saving…";
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save(), delay);
  }

  /** Saves wait for each other, so that an earlier text never replaces a later one. */
  save() {
    this.saving = this.saving.then(async () => {
      for (const [row, model] of this.unsaved) {
        const opinion = () => JSON.stringify({ verdict: row.verdict ?? "", note: row.note ?? "" });
        const body = opinion();
        await request("review", { model, case: row.id }, { method: "PUT", body, keepalive: body.length < 9999 });
        if (body === opinion()) this.unsaved.delete(row);
        if (!this.unsaved.size) byId("saved").value = "Saved";
        showFailure(null);
      }
    }).catch((error) => {
      byId("saved").value = "Not saved";
      showFailure(error);
    });
    return this.saving;
  }
}
