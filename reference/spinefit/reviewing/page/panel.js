/** The panel beside the image: where the reader is, each level, and the selected vertebra's measures. */

import { overrule, ownGrade, select } from "./actions.js";
import { iconButton, keyButton } from "./commands.js";
import { html, part, refill, withKeys } from "./dom.js";
import { icon } from "./icons.js";
import { listed } from "./navigation.js";
import { isSpine, lookOf, selected, shownView, state } from "./state.js";

/** @import { Vertebra } from "./types.js" */

const HEIGHTS = ["Anterior", "Middle", "Posterior"];
const RATIOS = ["wedge", "biconcavity", "crush"];

const IN_PIXELS = "No pixel size is known; see --spacing-mm.";

/** @type {number | null} */
let scrolledTo = null;

export function paintPanel() {
  paintHeading();
  const [view, { level, study }] = [shownView(), state];
  const vertebrae = view?.vertebrae ?? [];
  const lines = vertebrae.map((vertebra) => [lookOf(vertebra), stateWords(vertebra), gradeWords(vertebra)]);
  refill("levels", [lines, level], () => vertebrae.map(levelRow));
  const vertebra = selected();
  refill("detail", [level, vertebra, view?.spacingMm, state.reader, state.earlier?.view.index], () => {
    return vertebra && level !== null
      ? detail(study.levels[level].name, vertebra, view?.spacingMm ? "mm" : "px")
      : [];
  });
  if (level !== scrolledTo)
    part("levels").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  scrolledTo = level;
}

function paintHeading() {
  const { index, study, status } = state;
  const images = listed();
  const [place, checked] = [images.indexOf(index) + 1, status?.counts?.checked ?? 0];
  const name = study.isClip ? study.title : study.names[index];
  refill("heading", [index, place, images.length, checked, state.filter], () => {
    document.title = `${name} · spinefit review`;
    const kind = study.isClip
      ? `Frame ${study.names[index]} · `
      : state.filter === "All"
        ? ""
        : `${state.filter} · `;
    return [
      html("h1", { title: name }, html("bdi", {}, name)),
      iconButton("previous", "previous", { disabled: place <= 1 }),
      iconButton("next", "next", { disabled: place === images.length }),
      html(
        "p",
        {},
        html("span", {}, `${kind}${place} of ${images.length}`),
        !study.isClip && html("span", { id: "checked" }, `${checked} checked`),
      ),
      !study.isClip &&
        html("progress", { value: checked, max: study.names.length, "aria-label": "Images checked" }),
    ];
  });
}

/** @param {Vertebra} vertebra */
function stateWords(vertebra) {
  const look = lookOf(vertebra);
  if (look === "unchecked") return state.overview.joints && !vertebra.expectedError ? "tracked" : "to check";
  return { flagged: "flagged", rough: "mean shape", absent: "not outlined" }[String(look)] ?? vertebra.state;
}

/** @param {Vertebra} vertebra */
function gradeWords({ grade, readerGrade, deformity, flag }) {
  if (state.study.isClip) return "";
  if (typeof readerGrade === "number") return `${readerGrade} by reader`;
  if (typeof grade !== "number") return "";
  return grade ? `${deformity} ${grade}${flag ? "?" : ""}` : `grade 0${flag ? "?" : ""}`;
}

/**
 * @param {Vertebra} vertebra
 * @param {number} level
 */
function levelRow(vertebra, level) {
  const look = lookOf(vertebra);
  const fractured = !!(vertebra.readerGrade ?? vertebra.grade);
  return html(
    "button",
    {
      type: "button",
      class: `row ${look}`,
      "aria-current": level === state.level && "true",
      click: () => select(level),
    },
    icon(look),
    html("b", {}, state.study.levels[level].name),
    html("span", { class: "state" }, stateWords(vertebra)),
    html("span", { class: fractured ? "grade fractured" : "grade" }, gradeWords(vertebra)),
  );
}

/**
 * @param {string} name
 * @param {Vertebra} vertebra
 * @param {string} unit
 */
function detail(name, vertebra, unit) {
  const { flag, nameFlag, advice, present, rough, reader, expectedError } = vertebra;
  const usable = present && vertebra.state !== "unreadable";
  const aside = reader
    ? `by ${reader}`
    : expectedError
      ? `expected error ${expectedError.toFixed(1)} ${unit}`
      : "";
  const measured = usable && isSpine() && !!vertebra.heights;
  return [
    html("h2", {}, name, html("small", {}, aside)),
    flag &&
      html(
        "div",
        { class: rough ? "flag quiet" : "flag" },
        html("b", {}, !rough && icon("flagged"), flag[0].toUpperCase() + flag.slice(1)),
        html("p", {}, ...withKeys(advice ?? "")),
      ),
    nameFlag && keyButton("names", "The names are right"),
    measured && heights(vertebra, unit),
    measured && unit === "px" && html("small", {}, IN_PIXELS),
    usable && isSpine() && !state.study.isClip && grades(vertebra),
    ...(vertebra.grades ?? [])
      .filter(([who]) => !who || who !== state.reader)
      .map(([who, grade]) => html("p", { class: "others" }, `Grade ${grade} by ${who || "another reader"}`)),
    ...vertebra.removed.map((words) => html("p", { class: "others" }, `An earlier outline: ${words}`)),
    earlierWords(),
    html(
      "div",
      { class: "buttons" },
      usable && keyButton("accept", "Accept"),
      keyButton("unreadable", vertebra.state === "unreadable" ? "Readable after all" : "Unreadable"),
      (present || vertebra.endplate) && stateWords(vertebra) !== "tracked" && keyButton("remove", "Remove"),
    ),
  ];
}

/**
 * @param {Vertebra} vertebra
 * @param {string} unit
 */
function heights(vertebra, unit) {
  const cells = HEIGHTS.map((title, place) => {
    const [height, ratio] = [vertebra.heights?.[place], vertebra.ratios?.[place]];
    return (
      typeof height === "number" &&
      html(
        "div",
        {},
        html("dt", {}, title),
        html("dd", {}, height.toFixed(1), html("small", {}, ` ${unit}`)),
        html(
          "dd",
          { class: "ratio" },
          typeof ratio === "number" ? `${RATIOS[place]} ${ratio.toFixed(2)}` : "",
        ),
      )
    );
  });
  return html("dl", { class: "heights" }, ...cells);
}

/** What the selected level measured on the earlier film. */
function earlierWords() {
  const view = state.earlier?.view;
  const before = state.level === null ? undefined : view?.vertebrae[state.level];
  const heights = before?.heights?.filter((height) => height !== null).map((height) => height.toFixed(1));
  if (!before || !heights?.length) return null;
  const measures = `${heights.join(", ")} ${view?.spacingMm ? "mm" : "px"}`;
  return html(
    "p",
    { class: "others" },
    `Earlier: ${measures}; ${gradeWords(before)} (${stateWords(before)})`,
  );
}

/** @param {Vertebra} vertebra */
function grades(vertebra) {
  const [{ grade, deformity, heightLoss, note }, own] = [vertebra, ownGrade(vertebra)];
  const loss =
    typeof heightLoss === "number" ? `${Math.max(Math.round(100 * heightLoss), 0)}% of height lost` : "";
  const measured = typeof grade === "number" ? `Grade ${grade}${grade ? `, ${deformity}` : ""}` : "No grade";
  const choices = [0, 1, 2, 3].map((each) => {
    const title = each === own ? "Withdraw your grade" : `Overrule the grade with ${each}`;
    const pressed = String(each === own);
    return html(
      "button",
      { type: "button", title, "aria-pressed": pressed, click: () => overrule(each) },
      String(each),
    );
  });
  return html(
    "div",
    { class: "grades" },
    html(
      "p",
      {},
      html("b", {}, measured),
      html("small", { title: note }, typeof grade === "number" ? loss : note),
    ),
    html("div", { role: "group", "aria-label": "Your grade" }, html("small", {}, "Yours"), ...choices),
  );
}
