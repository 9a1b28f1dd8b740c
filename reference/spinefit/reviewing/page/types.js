/** What the server sends. views.py, study.py, clip.py and lifecycle.py make these. */

/** @typedef {[number, number]} Point */
/** @typedef {"left" | "right"} Facing */
/** @typedef {{name: string, outline: number[], upper: number[], lower: number[]}} Level */

/**
 * @typedef {object} Study
 * @property {string} id
 * @property {string} title
 * @property {string} out
 * @property {string} reader
 * @property {boolean} isClip
 * @property {string[]} names
 * @property {Level[]} levels
 * @property {{levels: string[], count: number, mayBeClip: boolean}} [choices] until there is a layout
 */

/**
 * @typedef {object} Vertebra
 * @property {"absent" | "predicted" | "accepted" | "corrected" | "drawn" | "unreadable"} state
 * @property {boolean} present
 * @property {boolean} rough only a mean shape
 * @property {string} flag
 * @property {string} [advice]
 * @property {(number | null)[]} [heights] anterior, middle and posterior
 * @property {(number | null)[]} [ratios] wedge, biconcavity and crush
 * @property {number | null} [heightLoss]
 * @property {number | null} [expectedError]
 * @property {number | null} [grade]
 * @property {string} [deformity]
 * @property {number | null} [readerGrade]
 * @property {string} [reader]
 * @property {string} [note]
 */

/**
 * @typedef {object} View
 * @property {number} index
 * @property {string} version
 * @property {number | null} spacingMm
 * @property {string} spacingNote
 * @property {Facing | null} facing
 * @property {(Point | null)[]} points
 * @property {boolean[]} pinned
 * @property {Vertebra[]} vertebrae
 * @property {boolean} [canUndo]
 * @property {boolean} [canRedo]
 * @property {boolean} [awaitsPrediction]
 */

/**
 * @typedef {object} Edit edits.py explains the fields
 * @property {string} action
 * @property {number | null} [level]
 * @property {number} [point]
 * @property {Point} [at]
 * @property {number | null} [amount]
 * @property {boolean} [alone]
 * @property {boolean} [nudge]
 * @property {Facing} [facing]
 * @property {string} [reader]
 */

/** @typedef {"unread" | "empty" | "unchecked" | "checked" | "problem"} Standing */

/**
 * @typedef {object} Status
 * @property {number} revision rises whenever the overview changes
 * @property {string} problem
 * @property {string[]} notes
 * @property {{images: number | null, training: number, nextAt: number | null, problem: string}} model
 * @property {Partial<Record<Standing, number>>} [counts]
 * @property {number[]} [efforts] the drags that each of the last images took
 * @property {number} [toPredict]
 * @property {boolean} [tablesCurrent]
 * @property {boolean} [tracking]
 */

/** @typedef {Record<string, (number | null)[]>} Graphs a value a frame, by column of motion.csv */

/**
 * @typedef {object} Overview
 * @property {number[]} [order] the least certain image first
 * @property {[Standing, number, number][]} [lines] each image's standing, flags and worst grade
 * @property {number[]} [drawn] the frames that a clip is tracked from
 * @property {boolean} [outdated]
 * @property {[string, Graphs][]} [joints]
 * @property {string} [unit] of the joints' lengths
 */

export {};
