/** Short messages, questions, and the page that ends a review. */

import { html, part, withKeys } from "./dom.js";
import { rememberedReader, state, update } from "./state.js";

/** @import { Child } from "./dom.js" */

let toastTimer = 0;

/** @param {string} message keys stand between backticks */
export function toast(message) {
  part("toast").replaceChildren(...withKeys(message));
  part("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => part("toast").setAttribute("hidden", ""), 2500 + 45 * message.length);
}

export function isAsking() {
  return part("dialog").hasAttribute("open");
}

/**
 * @param {string} title
 * @param {Child[]} content
 * @param {string} yes the words of the button that agrees; with none, there is only one that closes
 * @param {boolean} [cautious] whether Enter declines, so that only a click or Y agrees
 * @returns {Promise<boolean>}
 */
export function confirmed(title, content, yes, cautious = false) {
  const dialog = /** @type {HTMLDialogElement} */ (part("dialog"));
  const agree = html("button", { class: "primary", autofocus: !cautious }, yes);
  const decline = html("button", { type: "button", autofocus: cautious || !yes }, yes ? "Go back" : "Close");
  const buttons = html("div", { class: "buttons" }, decline, yes && agree);
  const form = html("form", { method: "dialog" }, html("h2", {}, title), ...content, buttons);
  if (cautious) {
    agree.append(html("kbd", { "aria-hidden": "true" }, "Y"));
    form.addEventListener("keydown", (event) => {
      if (event.key.toUpperCase() !== "Y") return;
      event.preventDefault(); // or the page, or the next dialog, would take the key too
      agree.click();
    });
  }
  dialog.replaceChildren(form);
  dialog.showModal();
  // The `close` event comes a frame late, when the next key may have opened another question.
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      dialog.close();
      resolve(true);
    });
    decline.addEventListener("click", () => {
      dialog.close();
      resolve(false);
    });
    dialog.oncancel = () => resolve(false);
  });
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function inform(title, content) {
  confirmed(title, content, "");
}

export async function askReader() {
  const input = html("input", { value: state.reader, maxlength: 100, required: true, autofocus: true });
  const why = html("p", {}, "It is saved with each outline that you correct, accept or grade.");
  if (!(await confirmed("Who is reading?", [why, html("label", {}, "Your name", input)], "Save")))
    return false;
  update({ reader: rememberedReader(input.value) });
  return !!state.reader;
}

export function showNotes() {
  const notes = [state.view?.spacingNote, ...(state.status?.notes ?? [])].filter(Boolean);
  const limit = "For research, not diagnosis. Grades come from heights alone.";
  inform("Notes on the results", [
    html(
      "ul",
      { class: "notes" },
      ...[...notes, limit].map((note) => html("li", {}, ...withKeys(note ?? ""))),
    ),
  ]);
}

/** @param {{problem: string} | null} outcome null while the server is still writing */
export function showEnd(outcome) {
  const files = state.study.isClip
    ? [
        ["annotations/", "Your outlines"],
        ["motion.csv, range_of_motion.csv", "The motion of each joint, once the clip is tracked"],
      ]
    : [
        ["report.html", "Every image with its outlines and grades"],
        ["results.csv", "Heights and grades, a row a vertebra"],
        ["patients.csv, joints.csv", "Fractures by patient, and angles between vertebrae"],
        ["fits.csv", "The list of outlines, for other commands"],
        ...(state.status?.model.images && !state.status.model.isBuiltin
          ? [["model.npz", "The model, for spinefit fit"]]
          : []),
      ];
  const content = outcome
    ? [
        html("h1", {}, outcome.problem ? "Your edits are saved" : "Finished"),
        outcome.problem && html("p", { class: "error" }, outcome.problem),
        html("p", {}, "You can close this tab. Your work is in ", html("code", {}, state.study.out), "."),
        html(
          "dl",
          {},
          ...files.flatMap(([name, what]) => [html("dt", {}, html("code", {}, name)), html("dd", {}, what)]),
        ),
      ]
    : [html("h1", {}, "Finishing…"), html("p", {}, "The last tables and pictures are being written.")];
  part("app").hidden = true;
  part("screen").hidden = false;
  part("screen").replaceChildren(html("div", { class: "end" }, ...content));
}
