/** What surrounds the work: the tools, the hint, how the model is doing, and whether all is saved. */

import { canUndo } from "./actions.js";
import { button, iconButton, keyButton } from "./commands.js";
import { counted, html, part, refill, withKeys } from "./dom.js";
import { hint } from "./hints.js";
import { icon } from "./icons.js";
import { toCheck } from "./navigation.js";
import { applyAnyway, discard } from "./outbox.js";
import { isSpine, levelsWhere, namesOf, state } from "./state.js";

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
  const [undoes, canRedo, hasModel] = [canUndo(), view?.canRedo, !!status?.model.images];
  const [hasEarlier, showsEarlier] = [study.earlier[state.index].length > 0, !!state.earlier];
  const pressed = (/** @type {boolean} */ on) => ({ "aria-pressed": String(on) });
  const group = (/** @type {Child[]} */ ...buttons) => html("div", {}, ...buttons);
  refill(
    "tools",
    [undoes, canRedo, hasModel, armed, outlinesHidden, framing, listOpen, hasEarlier, showsEarlier],
    () => [
      !study.isClip && group(iconButton("list", "list", pressed(listOpen))),
      group(
        iconButton("undo", "undo", { disabled: !undoes }),
        iconButton("redo", "redo", { disabled: !canRedo }),
      ),
      group(
        iconButton("arm", "place", pressed(armed)),
        iconButton("fit", "fit", { disabled: !hasModel }),
        ...(isSpine()
          ? [
              iconButton("flip", "flip"),
              iconButton("namesUp", "namesUp"),
              iconButton("namesDown", "namesDown"),
            ]
          : []),
      ),
      group(
        iconButton("zoomVertebra", "zoom", pressed(framing === "vertebra")),
        iconButton("whole", "whole", pressed(framing === "image")),
        iconButton("window", "contrast"),
        iconButton("hide", "hide", pressed(outlinesHidden)),
        hasEarlier && iconButton("earlier", "earlier", pressed(showsEarlier)),
      ),
      group(iconButton("help", "help")),
    ],
  );
}

function paintBanner() {
  const { blocked, mine, outage, status } = state;
  const problem = outage || (status?.problem ?? "");
  part("banner").hidden = !(blocked || problem);
  refill("banner", [blocked, problem, !mine], () => {
    const say = (/** @type {string} */ lead, /** @type {string} */ rest) =>
      html("p", {}, icon("flagged"), html("span", {}, html("b", {}, lead), ` ${rest}`));
    const act = (/** @type {string} */ words, /** @type {() => void} */ click) =>
      html("button", { type: "button", click }, words);
    if (blocked?.conflict) {
      const choice = mine
        ? "The coloured outlines are as it saved them. White ones show what your edit would change."
        : "You see the outlines as it saved them. Your edit does not fit them.";
      return [
        say(`Not saved: ${blocked.what}.`, `${blocked.reason} ${choice}`),
        mine && act("Apply mine", applyAnyway),
        act("Drop mine", () => discard(1)),
      ];
    }
    if (blocked) {
      const reason = blocked.reason.replace(/\.?$/, ".");
      return [
        say(
          `Not saved: ${blocked.what}.`,
          `${reason} This browser keeps your edit, and saves it when it can.`,
        ),
        act("Drop it", () => discard()),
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
          disabled: !(drawn || overview.joints) || status?.tracking,
        }),
      ];
    },
  );
}

function paintLearning() {
  const { status, study, overview } = state;
  if (!status) return;
  const efforts = status.efforts ?? [];
  const words = study.isClip
    ? `${counted(overview.drawn?.length ?? 0, "frame")} drawn here.`
    : modelWords() + unlearntWords();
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
  const { model, counts, toPredict, behind } = state.status;
  if (counts?.unread) return `Reading the study: ${counted(behind || counts.unread, "image")} to go.`;
  if (model.training)
    return `A ${model.images ? "better " : ""}model is on its way, from ${counted(model.training, "image")}. Go on meanwhile.`;
  if (model.problem) return model.problem;
  const more = Math.max((model.nextAt ?? 0) - (counts?.checked ?? 0), 1);
  if (!model.images) return `After ${counted(more, "more image")}, a model is trained to outline the rest.`;
  const fitting = toPredict ? `Fitting ${toPredict.toLocaleString("en")} more.` : "";
  if (model.isBuiltin)
    return `Built-in model. ${fitting} One of your own is trained after ${counted(more, "more image")}.`;
  const whose = model.nextAt === null ? "Your model of" : "Model of";
  return `${whose} ${counted(model.images, "image")}. ${fitting || (model.nextAt === null ? "" : `It learns after ${more} more.`)}`;
}

function unlearntWords() {
  const levels = state.status?.model.images ? levelsWhere((each) => !each.fittable) : [];
  return levels.length ? ` It has not learnt ${namesOf(levels)}.` : "";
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
    button("reader", { class: "link reader" }, reader || "Name"),
    !state.study.isClip && button("setUp", { class: "link" }, "Levels"),
    button("notes", { class: "link" }, warnings ? `Notes (${warnings})` : "Notes"),
    button("finish", { class: "link" }, "Finish"),
  ]);
}
