/** What to do next, in a sentence or two. Keys stand between backticks. */

import { toCheck } from "./navigation.js";
import { isFitting, isSpine, levelsWhere, namesOf, placingLevel, state } from "./state.js";

export function hint() {
  const { view, study, problem } = state;
  if (state.blocked || state.playing) return "";
  if (problem) return "`→` goes on to the next image.";
  if (!view) return "Opening…";
  if (state.outlinesHidden) return "The outlines are hidden. `H` shows them.";
  if (isFitting()) return "Fitting…";
  return (
    placingHint() || shapesHint() || lostHint() || namesHint() || (study.isClip ? clipHint() : checkingHint())
  );
}

function placingHint() {
  const [level, { armed, study }] = [placingLevel(), state];
  if (level === null) return "";
  const [name, outlined] = [namesOf([level]), levelsWhere((each) => each.present)];
  const another = study.levels.length > 1 ? " `↑` `↓` choose another level." : "";
  if (state.view?.vertebrae[level].touched)
    return `You have worked on ${name}, so no click moves it.${another}`;
  if (!outlined.length && !armed && levelsWhere((each) => each.fittable && !each.touched).length)
    return `\`F\` fits this ${study.isClip ? "frame" : "image"}. Or click the centre of ${name}.${another}`;
  return `${outlined.length === 1 && !armed ? "Now click" : "Click"} the centre of ${name}.${another}`;
}

function shapesHint() {
  const rough = levelsWhere((each) => each.undragged);
  if (state.view?.isUpsideDown && levelsWhere((each) => each.state === "predicted").length)
    return "The spine is upside down. Unless the image is too, `Shift+Delete` clears it; then click from the top.";
  if (!rough.length) return "";
  if (levelsWhere((each) => each.rough && each.fittable && !each.touched).length)
    return "The model is ready. `F` fits the mean shapes that you have not touched.";
  const level = rough.find((each) => each === state.level) ?? rough[0];
  const left = state.view?.vertebrae[level].undragged;
  return `Drag each point of ${namesOf([level])} onto the bone: ${left} to go. \`Z\` zooms in, and \`M\` swaps front and back.${state.study.isClip ? " Then `T` tracks the clip." : ""}`;
}

/** For a fit in which more than the name of every vertebra is in doubt. */
function lostHint() {
  const doubted = levelsWhere(
    (each) => each.present && !each.touched && each.flag && each.flag !== each.nameFlag,
  );
  if (doubted.length < 3 || doubted.length < levelsWhere((each) => each.present).length) return "";
  const isNew = state.status?.model.isBuiltin && !state.status.counts?.checked;
  const otherImages = isNew ? " If these are not lateral X-rays, press `S`." : "";
  return `If the outlines are off the bones, select a level that you are sure of, press \`C\` and click its bone. Otherwise drag any point that is off, and press \`Enter\`.${otherImages}`;
}

function namesHint() {
  if (!levelsWhere((each) => each.nameFlag).length) return "";
  return "Check that each bone has one outline, and count the levels. If the names are off, `[` and `]` move them. Once they are right, press `Y`.";
}

function clipHint() {
  const { status, overview, index } = state;
  if (status?.tracking) return "Tracking…";
  if (overview.outdated) return "`T` tracks the clip from your outlines.";
  if (overview.measured?.[index])
    return "The dashed outline is the track's. Drag along the graph to see the other frames.";
  return "Drag along the graph to see the frames. Correct any that is off, and track again.";
}

function checkingHint() {
  const unchecked = levelsWhere((each) => each.present && each.state === "predicted");
  const flagged = levelsWhere((each) => each.present && each.flag);
  const missing = levelsWhere((each) => each.missing);
  const unlearnt = state.status?.model.images ? levelsWhere((each) => each.missing && !each.fittable) : [];
  if (flagged.length)
    return `Look closely at ${namesOf(flagged)}, and drag any point that is off. \`Enter\` accepts the image.`;
  if (unlearnt.length) {
    const why = state.status?.model.nextAt ? " yet, which takes three checked images that show them" : "";
    return `The model has not learnt ${namesOf(unlearnt)}${why}. Select any that you see, and click its centre. Then \`Enter\` accepts the image.`;
  }
  if (unchecked.length) {
    const front = isSpine() ? "Check the names and the front, and drag" : "Drag";
    return `${front} any point that is off. \`Enter\` accepts the image, and \`?\` lists the keys.`;
  }
  if (missing.length)
    return `Nothing is outlined at ${namesOf(missing)}. Select a level and click its bone, or accept the image with \`Enter\`.`;
  if (levelsWhere((each) => each.state === "predicted").length) return "`Enter` accepts the image.";
  if (toCheck().length) return "This image is checked. `Enter` goes on to the next.";
  return state.filter === "All"
    ? "Every image is checked. `Q` finishes."
    : "No image of this filter is left to check.";
}
