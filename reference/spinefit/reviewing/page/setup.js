/** The first page of a study that has no layout: which levels, which points, and which way the patient faces. */

import { messageOf, post } from "./api.js";
import { counted, html, part, svg } from "./dom.js";
import { remembered, rememberedReader, state } from "./state.js";

/** @import { Study } from "./types.js" */
/** @import { Child } from "./dom.js" */

const BODY = "M10 8Q32 15 54 8Q50 24 54 40Q32 33 10 40Q14 24 10 8";
const CORNERS = "M10 8h0M54 8h0M54 40h0M10 40h0";
const SCHEMES = [
  {
    value: "four-corner",
    title: "Four corners",
    words: "The quickest. Finds wedges and crushes.",
    dots: CORNERS,
  },
  {
    value: "six-point",
    title: "Six points",
    words: "The standard. Also finds biconcavity.",
    dots: `${CORNERS}M32 11.5h0M32 36.5h0`,
  },
  { value: "outline", title: "Outline", words: "32 points. The best for clips and 3-D.", dots: "" },
];

/**
 * @param {NonNullable<Study["choices"]>} choices
 * @returns {Promise<Study>} once the server has started with what the reader chose
 */
export function setUp({ levels, count, mayBeClip }) {
  const { study } = state;
  const levelMenu = (/** @type {string} */ name, /** @type {string} */ usual) =>
    html("select", { name }, ...levels.map((level) => html("option", { selected: level === usual }, level)));
  const error = html("p", { class: "error", role: "alert" });
  const form = html(
    "form",
    {},
    html("h1", {}, study.title),
    html("p", {}, `${study.isClip ? "A clip" : counted(count, "image")}. Choose what to outline.`),
    group(
      "Levels",
      html("label", {}, "From", levelMenu("top", "L1")),
      html("label", {}, "down to", levelMenu("bottom", "L5")),
    ),
    html("small", {}, "An image need not show all of them."),
    group("Points on each vertebra", ...SCHEMES.map(schemeChoice)),
    group(
      "Most patients face",
      ...["left", "right"].map((side) =>
        html(
          "label",
          { class: "choice" },
          html("input", { type: "radio", name: "facing", value: side, checked: side === "left" }),
          side === "left" ? "← Left" : "Right →",
        ),
      ),
    ),
    mayBeClip &&
      html(
        "label",
        {},
        html("input", { type: "checkbox", name: "clip" }),
        "These are the frames of one clip, to be tracked",
      ),
    group(
      "Your name, for the record",
      html("input", { name: "reader", value: rememberedReader(), maxlength: 100, "aria-label": "Your name" }),
    ),
    error,
    html("button", { class: "primary" }, "Start"),
  );
  const sample = html("img", { src: "sample", alt: "One of the images" });
  part("screen").replaceChildren(html("div", { class: "setup" }, html("figure", {}, sample), form));
  part("screen").hidden = false;

  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const { scheme, top, bottom, facing, clip, reader } = Object.fromEntries(new FormData(form));
      try {
        const started = await post("start", { layout: `${scheme}:${top}-${bottom}`, clip: !!clip });
        remembered("facing", String(facing));
        rememberedReader(String(reader));
        part("screen").hidden = true;
        resolve(started);
      } catch (failure) {
        error.textContent = messageOf(failure);
      }
    });
  });
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function group(title, ...children) {
  return html("fieldset", {}, html("legend", {}, title), ...children);
}

/** @param {(typeof SCHEMES)[number]} scheme */
function schemeChoice({ value, title, words, dots }) {
  const checked = value === (state.study.isClip ? "outline" : "six-point");
  const points = svg(
    "path",
    dots ? { class: "dots", d: dots } : { class: "dots dense", d: BODY, pathLength: 32 },
  );
  return html(
    "label",
    { class: "choice scheme" },
    html("input", { type: "radio", name: "scheme", value, checked }),
    svg("svg", { viewBox: "0 0 64 48", "aria-hidden": "true" }, svg("path", { d: BODY }), points),
    html("b", {}, title),
    html("small", {}, words),
  );
}
