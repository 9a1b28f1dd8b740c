/** What surrounds the work: the tools, the hint, how the model is doing, and whether all is saved. */

import { button, iconButton, keyButton } from "./commands.js";
import { counted, html, part, refill, withKeys } from "./dom.js";
import { icon } from "./icons.js";
import { toCheck } from "./navigation.js";
import { applyAnyway, discard } from "./outbox.js";
import { isFitting, isPlacing, isSpine, state } from "./state.js";

/** @import { Child } from "./dom.js" */

export function paintStatus() {
  paintTools();
  paintBanner();
  paintPrimary();
  paintLearning();
  paintFooter();
  const words = hint();
  refill("hint", words, () => withKeys(words));
}

function paintTools() {
  const { view, study, status, armed, outlinesHidden, framing, listOpen } = state;
  const [canUndo, canRedo, hasModel] = [view?.canUndo, view?.canRedo, !!status?.model.images];
  const pressed = (/** @type {boolean} */ on) => ({ "aria-pressed": String(on) });
  const group = (/** @type {Child[]} */ ...buttons) => html("div", {}, ...buttons);
  refill("tools", [canUndo, canRedo, hasModel, armed, outlinesHidden, framing, listOpen], () => [
    !study.isClip && group(iconButton("list", "list", pressed(listOpen))),
    group(
      iconButton("undo", "undo", { disabled: !canUndo }),
      iconButton("redo", "redo", { disabled: !canRedo }),
    ),
    group(
      iconButton("arm", "place", pressed(armed)),
      iconButton("fit", "fit", { disabled: !hasModel }),
      ...(isSpine()
        ? [iconButton("flip", "flip"), iconButton("namesUp", "namesUp"), iconButton("namesDown", "namesDown")]
        : []),
    ),
    group(
      iconButton("zoomVertebra", "zoom", pressed(framing === "vertebra")),
      iconButton("whole", "whole", pressed(framing === "image")),
      iconButton("window", "contrast"),
      iconButton("hide", "hide", pressed(outlinesHidden)),
    ),
    group(iconButton("help", "help")),
  ]);
}

/** The next step, in a sentence. Keys stand between backticks. */
function hint() {
  const { view, level, study, status } = state;
  if (!view || state.blocked || state.playing) return "";
  if (state.outlinesHidden) return "The outlines are hidden. `H` shows them.";
  const outlined = view.vertebrae.filter((vertebra) => vertebra.present);
  if (isFitting()) return "Fitting…";
  if (isPlacing() && level !== null) {
    const name = study.levels[level].name.replaceAll("`", "'");
    const another = study.levels.length > 1 ? " `↑` `↓` choose another level." : "";
    if (!outlined.length && status?.model.images && !state.armed)
      return `\`F\` fits this ${study.isClip ? "frame" : "image"}. Or click the centre of ${name}.${another}`;
    return `${outlined.length === 1 && !state.armed ? "Now click" : "Click"} the centre of ${name}.${another}`;
  }
  if (!outlined.length) return "";
  if (outlined.some((vertebra) => vertebra.rough)) {
    if (status?.model.images)
      return "The model is ready. `F` fits the mean shapes that you have not touched.";
    return "Drag the points onto the bone. `Z` zooms in, and `M` swaps front and back.";
  }
  if (study.isClip) {
    if (status?.tracking) return "";
    if (state.overview.drawn?.includes(view.index) && outlined.some((vertebra) => vertebra.flag))
      return "A flagged outline is not tracked from. Correct it, or accept it with `A`.";
    if (state.overview.outdated) return "`T` tracks the clip from your outlines.";
    return "Drag along the graph to see the frames. Correct any that is off, and track again.";
  }
  if (outlined.length > 2 && outlined.every((vertebra) => vertebra.flag && vertebra.state === "predicted"))
    return "If the spine is misplaced, select a level that you are sure of, press `C` and click its bone.";
  const isNew = (status?.counts?.checked ?? 0) < 1 || !status?.efforts?.length;
  const unchecked = outlined.some((vertebra) => vertebra.state === "predicted");
  return isNew && unchecked
    ? "Drag any point that is off. `Enter` accepts the image, and `?` lists the keys."
    : "";
}

function paintBanner() {
  const { blocked, outage, status } = state;
  const problem = outage || (status?.problem ?? "");
  part("banner").hidden = !(blocked || problem);
  refill("banner", [blocked, problem], () => {
    const say = (/** @type {string} */ lead, /** @type {string} */ rest) =>
      html("p", {}, icon("flagged"), html("span", {}, html("b", {}, lead), ` ${rest}`));
    const act = (/** @type {string} */ words, /** @type {() => void} */ click) =>
      html("button", { type: "button", click }, words);
    if (blocked?.conflict) {
      const choice = "You now see its version. Apply your edit to that, or drop it.";
      return [
        say("Not saved.", `${blocked.reason} ${choice}`),
        act("Apply mine", applyAnyway),
        act("Drop mine", discard),
      ];
    }
    if (blocked) {
      const reason = blocked.reason.replace(/\.?$/, ".");
      return [
        say("Not saved.", `${reason} This browser keeps your edit, and saves it when it can.`),
        act("Drop it", discard),
      ];
    }
    return [say("", problem)];
  });
}

function paintPrimary() {
  const { study, status, view, overview } = state;
  const allChecked = !study.isClip && overview.lines?.[state.index][0] === "checked" && !toCheck().length;
  const outlined = !!view?.vertebrae.some((vertebra) => vertebra.state !== "absent");
  const drawn = overview.drawn?.length ?? 0;
  refill(
    "primary",
    [allChecked, outlined, drawn, status?.tracking, overview.outdated, !overview.joints],
    () => {
      if (!study.isClip) {
        const [id, words] = allChecked ? ["finish", "Finish"] : ["acceptImage", "Accept image"];
        return [keyButton(id, words, { class: "primary", disabled: !outlined })];
      }
      const words = status?.tracking ? "Tracking…" : `Track${overview.joints ? " again" : ""}`;
      return [
        keyButton("acceptImage", "Accept frame", { disabled: !outlined }),
        keyButton("track", words, {
          class: overview.outdated ? "primary" : "",
          disabled: !drawn || status?.tracking,
        }),
      ];
    },
  );
}

function paintLearning() {
  const { status, study, overview } = state;
  if (!status) return;
  const efforts = status.efforts ?? [];
  const drawn = `${counted(overview.drawn?.length ?? 0, "frame")} to track from.`;
  const words = study.isClip
    ? `${drawn}${overview.outdated && overview.joints ? " Graph out of date." : ""}`
    : modelWords();
  refill("learning", [words, efforts], () => {
    const bars = efforts.map((count) => {
      const bar = html("span", {}, html("i"), String(count));
      bar.style.setProperty("--share", String(count / Math.max(...efforts, 10)));
      return bar;
    });
    return [
      html("p", { id: "model" }, words),
      bars.length > 0 &&
        html("div", { class: "efforts" }, html("p", {}, "Drags on the last images"), ...bars),
    ];
  });
}

function modelWords() {
  if (!state.status) return "";
  const { model, counts, toPredict } = state.status;
  if (counts?.unread) return `Reading the study: ${counted(counts.unread, "image")} to go.`;
  if (model.training) return `Training on ${counted(model.training, "image")}…`;
  if (model.problem) return model.problem;
  const more = Math.max((model.nextAt ?? 0) - (counts?.checked ?? 0), 1);
  if (!model.images) return `A model is trained after ${counted(more, "more image")}.`;
  const fitting = toPredict ? `Fitting ${toPredict.toLocaleString("en")} more.` : "";
  const whose = model.nextAt === null ? "Your model of" : "Model of";
  return `${whose} ${counted(model.images, "image")}. ${fitting || (model.nextAt === null ? "" : `It learns after ${more} more.`)}`;
}

function paintFooter() {
  const { blocked, unsent, reader, status } = state;
  const saving = blocked ? "Not saved" : unsent ? "Saving…" : "Saved";
  const warnings = status?.notes.filter((note) => !note.startsWith("Grades follow")).length ?? 0;
  refill("footer", [saving, reader, warnings], () => [
    html(
      "span",
      { id: "saving", class: blocked ? "flagged" : "" },
      icon(blocked ? "flagged" : "checked"),
      saving,
    ),
    button("reader", { class: "link reader" }, reader || "Your name"),
    button("notes", { class: "link" }, warnings ? `Notes (${warnings})` : "Notes"),
    button("finish", { class: "link" }, "Finish"),
  ]);
}
