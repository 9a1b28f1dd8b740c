/** The film of the patient's earlier visit, beside this one and at the same place and scale. */

import { get, messageOf } from "./api.js";
import { frame, projection } from "./camera.js";
import { toast } from "./dialogs.js";
import { part, refill, svg } from "./dom.js";
import { gripOf, label } from "./outlines.js";
import { drawPicture, loadPicture } from "./picture.js";
import { levelsWhere, lookOf, outlineOf, state, update } from "./state.js";

/** @import { Picture } from "./picture.js" */
/** @import { View } from "./types.js" */

/** @type {number | undefined} */
let wanted;

/** @param {number | undefined} index of an image; with none, the pane closes */
export async function showEarlier(index) {
  wanted = index;
  update({ earlier: null });
  part("earlier").hidden = index === undefined;
  if (index === undefined) return;
  const title = `Earlier: ${state.study.visits[index]} · ${state.study.names[index]}`;
  part("earlier-title").textContent = title;
  try {
    const [view, picture] = await Promise.all([get(`images/${index}`), loadPicture(index)]);
    if (index === wanted) update({ earlier: { view, picture } });
  } catch (error) {
    if (index === wanted) part("earlier-title").textContent = messageOf(error);
  }
}

/** Show the visit before the one that is shown, and after the first of all none. */
export function stepEarlier() {
  const films = state.study.earlier[state.index];
  if (!films.length) return toast("The manifest's group and visit columns give this image no earlier one.");
  const next = films[films.indexOf(wanted ?? -1) + 1];
  update({ comparing: next !== undefined });
  showEarlier(next);
  frame();
}

export function paintEarlier() {
  const { earlier, level, outlinesHidden } = state;
  if (wanted === undefined) return;
  const camera = earlier ? matchingCamera(earlier.view, earlier.picture) : state.camera;
  const project = projection(camera, "earlier");
  const view = outlinesHidden ? undefined : earlier?.view;
  drawPicture("earlier-canvas", earlier?.picture ?? null, camera);
  refill("earlier-outlines", [view?.index, view?.version, project([0, 0]), camera, level], () =>
    (view?.vertebrae ?? []).map((vertebra, each) => {
      if (!view || !vertebra.present) return null;
      const outline = outlineOf(each, view.points).map(project);
      return svg(
        "g",
        { class: `${lookOf(vertebra)} ${each === level ? "selected" : ""}` },
        ...["shadow", "line"].map((kind) => svg("polygon", { class: kind, points: outline.join(" ") })),
        label(view, each, outline),
      );
    }),
  );
}

/**
 * The camera that shows the same vertebrae as the stage does. The scale comes from their depths, which a
 * fracture leaves alone. With no level in common, it shows the same share of the image.
 * @param {View} view
 * @param {Picture} picture
 */
function matchingCamera(view, picture) {
  const { camera, view: now, level } = state;
  const shared = levelsWhere((each) => each.present).filter((each) => view.vertebrae[each].present);
  if (!now || !shared.length) {
    const { width, height } = state.picture ?? picture;
    const [across, down] = [picture.width / width, picture.height / height];
    return { x: camera.x * across, y: camera.y * down, zoom: camera.zoom / down };
  }
  const ratios = shared.map((each) => depthOf(view, each) / depthOf(now, each)).sort((a, b) => a - b);
  const scale = ratios[ratios.length >> 1] || 1;
  const anchors = state.framing === "vertebra" && level !== null && shared.includes(level) ? [level] : shared;
  const [there, here] = [view, now].map(({ points }) =>
    gripOf(anchors.flatMap((each) => outlineOf(each, points))),
  );
  const side = view.facing === now.facing ? 1 : -1;
  return {
    x: there[0] + side * scale * (camera.x - here[0]),
    y: there[1] + scale * (camera.y - here[1]),
    zoom: camera.zoom / scale,
  };
}

/**
 * @param {View} view
 * @param {number} level
 */
function depthOf({ points }, level) {
  const { lower } = state.study.levels[level];
  const [front, back] = [lower[0], lower[lower.length - 1]].map((each) => points[each] ?? [0, 0]);
  return Math.hypot(front[0] - back[0], front[1] - back[1]);
}
