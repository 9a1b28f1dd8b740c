/** The list of images. Only the rows in view exist, since a study may have thousands. */

import { html, part, refill } from "./dom.js";
import { icon } from "./icons.js";
import { FILTERS, goTo, listed } from "./navigation.js";
import { state, update } from "./state.js";

/** @import { Standing } from "./types.js" */

const ROW_HEIGHT = 28; // as in style.css
let scrolledTo = -1;

export function watchList() {
  part("list-scroll").addEventListener("scroll", () => update());
}

export function paintList() {
  const { lines } = state.overview;
  part("list").hidden = !state.listOpen || !lines;
  if (!state.listOpen || !lines) return;
  const counts = Object.entries(FILTERS).map(([name, passes]) => ({
    name,
    count: lines.filter(passes).length,
  }));
  refill("filters", [counts, state.filter], () =>
    counts.map(({ name, count }) => {
      const attributes = {
        "aria-pressed": String(name === state.filter),
        click: () => update({ filter: name }),
      };
      return html("button", { type: "button", ...attributes }, name, html("small", {}, String(count)));
    }),
  );
  const [images, scroll, rows] = [listed(), part("list-scroll"), part("list-rows")];
  rows.style.height = `${images.length * ROW_HEIGHT}px`;
  if (scrolledTo !== state.index) {
    scrolledTo = state.index;
    const top = images.indexOf(state.index) * ROW_HEIGHT;
    scroll.scrollTop = Math.min(Math.max(scroll.scrollTop, top + 2 * ROW_HEIGHT - scroll.clientHeight), top);
  }
  const first = Math.max(Math.floor(scroll.scrollTop / ROW_HEIGHT) - 10, 0);
  const visible = images.slice(first, first + Math.ceil(scroll.clientHeight / ROW_HEIGHT) + 20);
  rows.style.paddingTop = `${first * ROW_HEIGHT}px`;
  refill("list-rows", [visible, visible.map((index) => lines[index]), state.index], () =>
    visible.map((index) => imageRow(index, lines[index])),
  );
}

/**
 * @param {number} index
 * @param {[Standing, number, number]} line
 */
function imageRow(index, [standing, flags, grade]) {
  const looks = /** @type {const} */ ({
    unread: "absent",
    empty: "absent",
    unchecked: "unchecked",
    begun: "begun",
    checked: "checked",
    problem: "unreadable",
  });
  const look = flags && standing !== "begun" ? "flagged" : looks[standing];
  const name = state.study.names[index];
  const found = flags ? `${flags} flagged` : grade ? `grade ${grade}` : "";
  const words = standing === "problem" ? "cannot open" : standing === "begun" ? "begun" : found;
  const current = index === state.index && "true";
  return html(
    "button",
    {
      type: "button",
      class: `row ${look}`,
      title: `${name}: ${standing}`,
      "aria-current": current,
      click: () => goTo(index),
    },
    icon(look),
    html("span", { class: "name" }, html("bdi", {}, name)),
    html("span", { class: "state" }, words),
  );
}
