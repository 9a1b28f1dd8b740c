/** Line icons on a grid of 20. */

import { svg } from "./dom.js";

const PATHS = {
  list: "M3 5h14M3 10h14M3 15h14",
  previous: "M12 4l-6 6 6 6",
  next: "M8 4l6 6-6 6",
  undo: "M7 4L3 8l4 4M3 8h9a4 4 0 0 1 0 8H9",
  redo: "M13 4l4 4-4 4M17 8H8a4 4 0 0 0 0 8h3",
  place: "M10 2v4M10 14v4M2 10h4M14 10h4M10 5a5 5 0 1 0 0 10 5 5 0 0 0 0-10",
  fit: "M8 5l1.5 4.5L14 11l-4.5 1.5L8 17l-1.5-4.5L2 11l4.5-1.5zM15 2v5M12.5 4.5h5",
  flip: "M10 2v16M7 6l-5 4 5 4zM13 6l5 4-5 4z",
  namesUp: "M5 16V4M2 7l3-3 3 3M11 5h7M11 10h7M11 15h7",
  namesDown: "M5 4v12M2 13l3 3 3-3M11 5h7M11 10h7M11 15h7",
  zoom: "M9 3a6 6 0 1 0 0 12A6 6 0 0 0 9 3M13.5 13.5L18 18M6.5 9h5M9 6.5v5",
  whole: "M3 7V3h4M13 3h4v4M17 13v4h-4M7 17H3v-4",
  contrast: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14v14M10 7h6M10 10h7M10 13h6",
  hide: "M2 10s3-5 8-5 8 5 8 5-3 5-8 5-8-5-8-5M10 8a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  earlier: "M2.5 4h6v12h-6zM11.5 4h6v12h-6z",
  help: "M7 7a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M10 15.5v.5",
  play: "M6 4l10 6-10 6z",
  pause: "M7 4v12M13 4v12",
  checked: "M4 10.5l4 4 8-9",
  flagged: "M10 3l8 14H2zM10 8.5v4M10 14.5v.2",
  unchecked: "M10 4.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11",
  begun: "M10 4.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11v11M7.5 6v8M5.5 8v4",
  rough: "M4 8V5h3M13 5h3v3M16 12v3h-3M7 15H4v-3",
  unreadable: "M5 5l10 10M15 5L5 15",
  absent: "M7 10h6",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
