/** The form for what to outline: which levels, which points, and which way the patient faces. */

import { messageOf, post } from "./api.js";
import { toast } from "./dialogs.js";
import { counted, html, part, svg } from "./dom.js";
import { remembered, rememberedReader, state, update } from "./state.js";

/** @import { Child } from "./dom.js" */

const BODY = "M10 8Q32 15 54 8Q50 24 54 40Q32 33 10 40Q14 24 10 8";
const CORNERS = "M10 8h0M54 8h0M54 40h0M10 40h0";
const SCHEMES = [
  {
    value: "four-corner",
    points: 4,
    title: "Four corners",
    words: "The quickest. Finds wedges and crushes.",
    dots: CORNERS,
  },
  {
    value: "six-point",
    points: 6,
    title: "Six points",
    words: "The standard. Also finds biconcavity.",
    dots: `${CORNERS}M32 11.5h0M32 36.5h0`,
  },
  {
    value: "outline",
    points: 32,
    title: "Outline",
    words: "32 points. The best for clips and 3-D.",
    dots: "",
  },
];

/** Show the form. Once the server has started with what the reader chose, the page loads afresh. */
export function setUp() {
  const { study, unsent, facing } = state;
  if (unsent) return toast("Your last edit is not saved yet.");
  const { count, mayBeClip } = study.choices ?? { count: study.names.length, mayBeClip: false };
  const [levels, own] = [study.spine, study.choices ? [] : study.levels];
  const points = own[0]?.outline.length ?? (study.isClip ? 32 : 6);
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
      html("label", {}, "From", levelMenu("top", own[0]?.name ?? "L1")),
      html("label", {}, "down to", levelMenu("bottom", own.at(-1)?.name ?? "L5")),
    ),
    html("small", {}, `An image need not show all of them.${study.isClip ? "" : " You can add more later."}`),
    group(
      "Points on each vertebra",
      ...SCHEMES.map((scheme) => schemeChoice(scheme, scheme.points === points)),
    ),
    group(
      "Most patients face",
      ...["left", "right"].map((side) =>
        html(
          "label",
          { class: "choice" },
          html("input", { type: "radio", name: "facing", value: side, checked: side === facing }),
          side === "left" ? "← Left" : "Right →",
        ),
      ),
    ),
    !study.isClip &&
      !study.hasModel &&
      html(
        "label",
        {},
        html("input", { type: "checkbox", name: "builtin", checked: study.builtin }),
        "These are lateral X-rays, for the built-in model to outline with six points",
      ),
    !study.choices &&
      html("small", {}, "If they are the frames of one clip, run again with --clip and a new --out."),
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
    !study.choices && html("button", { type: "button", click: () => location.reload() }, "Go back"),
  );
  const sample = html("img", { src: "sample", alt: "One of the images" });
  part("screen").replaceChildren(html("div", { class: "setup" }, html("figure", {}, sample), form));
  part("screen").hidden = false;
  part("app").hidden = true;
  update({ finished: true });

  const field = (/** @type {string} */ name) =>
    /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
  form.addEventListener("change", () => {
    if (field("builtin") && (field("scheme").value !== "six-point" || field("clip")?.checked))
      field("builtin").checked = false;
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { scheme, top, bottom, facing, clip, builtin, reader } = Object.fromEntries(new FormData(form));
    error.textContent = "Starting…";
    try {
      await post("start", { layout: `${scheme}:${top}-${bottom}`, clip: !!clip, builtin: !!builtin });
      remembered("facing", String(facing));
      rememberedReader(String(reader));
      location.reload();
    } catch (failure) {
      error.textContent = messageOf(failure);
    }
  });
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function group(title, ...children) {
  return html("fieldset", {}, html("legend", {}, title), ...children);
}

/**
 * @param {(typeof SCHEMES)[number]} scheme
 * @param {boolean} checked
 */
function schemeChoice({ value, title, words, dots }, checked) {
  const points = svg(
    "path",
    dots ? { class: "dots", d: dots } : { class: "dots dense", d: BODY, pathLength: 32 },
  );
  return html(
    "label",
    { class: "choice scheme" },
    html("input", { type: "radio", name: "scheme", value, checked, required: true }),
    svg("svg", { viewBox: "0 0 64 48", "aria-hidden": "true" }, svg("path", { d: BODY }), points),
    html("b", {}, title),
    html("small", {}, words),
  );
}
