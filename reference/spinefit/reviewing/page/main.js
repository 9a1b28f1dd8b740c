/** Starts the page. The server measures and saves; the page draws what it is told, and sends edits. */

import { get, messageOf } from "./api.js";
import { watchKeys } from "./commands.js";
import { isAsking } from "./dialogs.js";
import { html, part } from "./dom.js";
import { paintEarlier } from "./earlier.js";
import { paintList, watchList } from "./list.js";
import { learnFacing, refresh, show, takeOverview } from "./navigation.js";
import { recover, watchOutbox } from "./outbox.js";
import { paintOutlines } from "./outlines.js";
import { paintPanel } from "./panel.js";
import { paintPicture } from "./picture.js";
import { isPressed, watchPointer } from "./pointer.js";
import { setUp } from "./setup.js";
import { onUpdate, remembered, rememberedReader, state, update } from "./state.js";
import { paintStatus } from "./status.js";
import { paintMeasured, paintTimeline, watchTimeline } from "./timeline.js";

const POLL_MS = 700;

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Go on where the reader was, or else with the image that needs them most. */
async function showFirst() {
  const last = state.study.stems.indexOf(remembered("image") ?? "");
  if (last >= 0) return show(last);
  for (const index of state.overview.drawn?.length ? state.overview.drawn : state.order) {
    await show(index);
    if (!state.problem || state.index !== index) return;
  }
}

async function start() {
  state.study = await get("study");
  if (state.study.choices) return setUp();
  state.reader = rememberedReader();
  state.order = state.study.names.map((_, index) => index);
  takeOverview(state.study.overview ?? {});
  part("app").hidden = false;
  onUpdate(paintList, paintPicture, paintOutlines, paintEarlier, paintPanel, paintStatus, learnFacing);
  if (state.study.isClip) {
    watchTimeline();
    onUpdate(paintTimeline);
    onUpdate(paintMeasured);
  }
  update({ facing: remembered("facing") === "right" ? "right" : "left", listOpen: !!remembered("list") });
  new ResizeObserver(() => update()).observe(part("stage"));
  watchPointer();
  watchKeys();
  watchList();
  watchOutbox();

  await recover(true);
  if (!state.view) await showFirst();
  while (!state.finished) {
    await refresh(() => isPressed() || isAsking());
    if (!state.outage) recover(false);
    await pause(POLL_MS);
  }
}

start().catch((error) => {
  part("screen").replaceChildren(
    html("div", { class: "end" }, html("p", { class: "error" }, messageOf(error))),
  );
  part("screen").hidden = false;
});
