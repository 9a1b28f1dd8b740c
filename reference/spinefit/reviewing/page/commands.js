/** Every action, once: its name, its keys and what it does. Buttons, keys and the help all come from here. */

import * as actions from "./actions.js";
import { adjustWindow, frame, windowView, zoomBy } from "./camera.js";
import { askReader, inform, isAsking, showNotes, toast } from "./dialogs.js";
import { html } from "./dom.js";
import { stepEarlier } from "./earlier.js";
import { icon } from "./icons.js";
import { stepImage } from "./navigation.js";
import { send } from "./outbox.js";
import { cancelGesture, isPressed } from "./pointer.js";
import { setUp } from "./setup.js";
import { placingLevel, state, update } from "./state.js";

/** @import { Icon } from "./icons.js" */
/** @import { Attributes, Child } from "./dom.js" */

/**
 * @typedef {object} Command
 * @property {string} group
 * @property {string} name
 * @property {string[]} keys as `keyOf` spells them
 * @property {(which: number) => unknown} run is told which of its keys was pressed
 * @property {"clip" | "study"} [only]
 * @property {boolean} [repeats] while its key is held
 */

const ARROWS = [
  [-1, 0],
  [1, 0],
  [0, -1],
  [0, 1],
];

/** @param {number} which */
const signOf = (which) => (which ? -1 : 1);

/**
 * @param {string} group
 * @param {Record<string, [string, string, Command["run"], Partial<Command>?]>} entries
 * @returns {[string, Command][]}
 */
function inGroup(group, entries) {
  return Object.entries(entries).map(([id, [keys, name, run, more]]) => [
    id,
    { group, name, keys: keys.split(" "), run, ...more },
  ]);
}

const repeats = { repeats: true };
/** @type {Partial<Command>[]} */
const [study, clip] = [{ only: "study" }, { only: "clip" }];

/** @type {Record<string, Command>} */
const COMMANDS = Object.fromEntries([
  ...inGroup("Decide", {
    acceptImage: ["Enter", "Accept the image", actions.acceptImage],
    accept: ["A", "Accept the vertebra", actions.acceptVertebra],
    unreadable: ["U", "Unreadable vertebra", () => actions.onSelected("unreadable")],
    allUnreadable: ["Shift+U", "Unreadable image", () => send({ action: "unreadable" }), study],
    names: ["Y", "The names are right", actions.confirmNames],
    grade: ["0 1 2 3", "Overrule the grade, or withdraw that", actions.overrule, study],
    track: ["T", "Track the clip", actions.track, clip],
    reader: ["E", "Enter the reader's name", askReader],
    setUp: ["S", "Choose other levels or points", setUp, study],
    finish: ["Q", "Finish", actions.finish],
  }),
  ...inGroup("Correct", {
    arm: ["C", "Click where a level is", () => update({ armed: !state.armed, level: state.level ?? 0 })],
    placeHere: [
      "P",
      "Place it mid-view",
      () => actions.place(placingLevel() ?? state.level, [state.camera.x, state.camera.y]),
    ],
    fit: ["F", "Fit the unchecked vertebrae", actions.fit],
    refit: ["Shift+F", "Unpin and refit the vertebra", actions.refit],
    flip: ["M", "Swap front and back", actions.flip],
    namesUp: ["[", "Move the names up a level", () => send({ action: "shift", amount: 1 })],
    namesDown: ["]", "Move the names down a level", () => send({ action: "shift", amount: -1 })],
    remove: ["Delete Backspace", "Remove the vertebra", actions.removeSelected],
    clear: ["Shift+Delete Shift+Backspace", "Remove all", () => actions.remove(null)],
    nudge: [
      "Shift+← Shift+→ Shift+↑ Shift+↓",
      "Nudge the selection, or pan",
      (which) => actions.nudge(ARROWS[which][0], ARROWS[which][1]),
      repeats,
    ],
    undo: ["Ctrl+Z", "Undo", actions.undo],
    redo: ["Ctrl+Shift+Z Ctrl+Y", "Redo", () => send({ action: "redo" })],
  }),
  ...inGroup("Go to", {
    previous: ["←", "Previous image", () => stepImage(-1), repeats],
    next: ["→", "Next image", () => stepImage(1), repeats],
    toCheck: ["N", "Next image to check", actions.nextToCheck, study],
    play: ["Space", "Play or pause", actions.togglePlaying, clip],
    level: ["↓ ↑", "Next or previous vertebra", (which) => actions.stepLevel(signOf(which)), repeats],
    point: [". ,", "Next or previous point", (which) => actions.stepPoint(signOf(which)), repeats],
    deselect: ["Escape", "Select nothing", () => update({ level: null, point: null, armed: false })],
    list: ["L", "List of images", actions.toggleList, study],
    filter: ["Shift+L", "Next filter", actions.nextFilter, study],
    graph: ["G", "Next graph", actions.nextGraph, clip],
    notes: ["O", "Notes on the results", showNotes],
    help: ["?", "Keys and mouse", showHelp],
  }),
  ...inGroup("See", {
    zoomVertebra: ["Z", "Close-up of the vertebra", actions.toggleZoom],
    whole: [
      "X",
      "Whole image, or the outlines",
      () => frame(state.framing === "image" ? "outlines" : "image"),
    ],
    zoom: ["+ -", "Zoom in or out", (which) => zoomBy(1.25 ** signOf(which)), repeats],
    earlier: ["V", "Earlier visit beside it", stepEarlier, study],
    hide: ["H", "Hide the outlines", () => update({ outlinesHidden: !state.outlinesHidden })],
    window: ["R", "Set the contrast for this view", windowView],
    brightness: [
      "B Shift+B",
      "Brighter or darker",
      (which) => adjustWindow(0.06 * signOf(which), 0),
      repeats,
    ],
    contrast: [
      "W Shift+W",
      "More or less contrast",
      (which) => adjustWindow(0, 0.12 * signOf(which)),
      repeats,
    ],
    invert: ["I", "Invert", () => update({ inverted: !state.inverted })],
  }),
]);

const MOUSE = [
  ["Drag a point", "Pin it; the others follow"],
  ["Shift-drag a point", "Move it alone"],
  ["Drag the centre", "Move the vertebra"],
  ["Double-click a bone", "Fit a vertebra there"],
  ["Drag; scroll", "Pan; zoom"],
  ["Right-drag", "Brightness and contrast"],
];

/** @type {Record<string, string>} */
const SPELLINGS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space", "=": "+" };

function available() {
  return Object.values(COMMANDS).filter(({ only }) => !only || (only === "clip") === state.study.isClip);
}

/**
 * Shift counts only for letters and named keys, since keyboards differ in which signs need it.
 * @param {KeyboardEvent} event
 */
function keyOf(event) {
  const isSign = /^[^a-z ]$/i.test(event.key);
  const name = SPELLINGS[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const control = (event.ctrlKey && !event.altKey) || event.metaKey; // Windows reports AltGr as Ctrl and Alt
  return `${control ? "Ctrl+" : ""}${event.altKey && !isSign ? "Alt+" : ""}${event.shiftKey && !isSign ? "Shift+" : ""}${name}`;
}

export function watchKeys() {
  addEventListener("keydown", (event) => {
    const key = keyOf(event);
    const onButton = event.target instanceof HTMLButtonElement && ["Enter", "Space"].includes(key);
    if (state.finished || event.defaultPrevented || onButton || isAsking()) return;
    if (isPressed()) return key === "Escape" ? cancelGesture() : undefined;
    const command = available().find(({ keys }) => keys.includes(key));
    if (!command && /^(Shift\+)?.$/.test(key)) toast("That key does nothing here. `?` lists the keys.");
    if (!command) return;
    event.preventDefault();
    if (!event.repeat || command.repeats) command.run(command.keys.indexOf(key));
  });
  // A clicked button takes no focus, or Enter would press it again rather than accept the image.
  addEventListener("mousedown", (event) => {
    if (event.target instanceof Element && event.target.closest("#app button")) event.preventDefault();
  });
}

/**
 * @param {string} id of a command
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function button(id, { disabled, ...attributes }, ...children) {
  const { name, keys, run } = COMMANDS[id];
  // It only looks disabled, so that its command can say why it does nothing.
  const own = { type: "button", title: `${name} (${keys[0]})`, "aria-disabled": !!disabled && "true" };
  return html("button", { ...own, click: () => run(0), ...attributes }, ...children);
}

/**
 * @param {string} id
 * @param {Icon} picture
 * @param {Attributes} [attributes]
 */
export function iconButton(id, picture, attributes) {
  const { name, keys } = COMMANDS[id];
  const tip = html("span", { class: "tip" }, name, html("kbd", {}, keys[0]));
  return button(id, { class: "square", title: "", "aria-label": name, ...attributes }, icon(picture), tip);
}

/**
 * @param {string} id
 * @param {string} words
 * @param {Attributes} [attributes]
 */
export function keyButton(id, words, attributes = {}) {
  return button(id, attributes, words, html("kbd", {}, COMMANDS[id].keys[0].replace("Delete", "Del")));
}

function showHelp() {
  const line = (/** @type {string} */ name, /** @type {Child[]} */ keys) =>
    html("li", {}, html("span", {}, name), html("span", { class: "keys" }, ...keys));
  const section = (/** @type {string} */ title, /** @type {Child[]} */ lines) =>
    html("section", {}, html("h3", {}, title), html("ul", {}, ...lines));
  const groups = Map.groupBy(available(), ({ group }) => group);
  const sections = [...groups].map(([group, commands]) =>
    section(
      group,
      commands.map(({ name, keys }) =>
        line(
          name,
          shortKeys(keys).map((key) => html("kbd", {}, key)),
        ),
      ),
    ),
  );
  const mouse = section(
    "Mouse",
    MOUSE.map(([how, what]) => line(what, [how])),
  );
  inform("Keys and mouse", [html("div", { class: "help" }, ...sections, mouse)]);
}

/** @param {string[]} keys */
function shortKeys(keys) {
  return keys[0] === "Shift+←" ? ["Shift+arrows"] : keys.filter((key) => !/Backspace|Ctrl\+Y/.test(key));
}
