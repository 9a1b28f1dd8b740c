/** What the server sends. views.py, stills.py, clip.py and opening.py make these. */

/** @typedef {[number, number]} Point */
/** @typedef {"left" | "right"} Facing */
/** @typedef {{name: string, outline: number[], upper: number[], lower: number[]}} Level */

/**
 * @typedef {object} Study
 * @property {string} id
 * @property {string} run changes each time that the command is run, and with the levels
 * @property {string} title
 * @property {string} out
 * @property {string} reader
 * @property {boolean} isClip
 * @property {string[]} spine the levels to choose from
 * @property {boolean} builtin the built-in model outlines the images while there is no other
 * @property {boolean} hasModel the user gave one, or the study had its own
 * @property {string[]} names
 * @property {string[]} stems which stay with the images, whatever is added or renamed
 * @property {string[]} visits
 * @property {Overview} [overview] as it was when the page opened
 * @property {number[][]} earlier for each image, those of earlier visits, the latest first
 * @property {Level[]} levels
 * @property {{count: number, mayBeClip: boolean}} [choices] until there is a layout
 */

/**
 * @typedef {object} Vertebra
 * @property {"absent" | "predicted" | "accepted" | "corrected" | "drawn" | "unreadable"} state
 * @property {boolean} present
 * @property {boolean} endplate it is S1, with its upper endplate alone
 * @property {string[]} removed what other readers decided about outlines that it once had
 * @property {boolean} rough only a mean shape
 * @property {number} undragged the points of a mean shape that give its heights and are still the template's
 * @property {boolean} touched it holds a reader's work, which no fit replaces
 * @property {boolean} fittable the model has learnt its level
 * @property {boolean} missing it has no outline, and no reader has accounted for that
 * @property {string} flag
 * @property {string} [nameFlag] why its name is in doubt
 * @property {string} [advice]
 * @property {(number | null)[]} [heights] anterior, middle and posterior
 * @property {(number | null)[]} [ratios] wedge, biconcavity and crush
 * @property {number | null} [heightLoss]
 * @property {number | null} [expectedError]
 * @property {number | null} [grade]
 * @property {string} [deformity]
 * @property {number | null} [readerGrade]
 * @property {[string, number][]} [grades] each reader's, oldest first
 * @property {string} [reader] who decided its state
 * @property {string} [note]
 */

/**
 * @typedef {object} View
 * @property {number} index
 * @property {string} version
 * @property {number | null} spacingMm
 * @property {string} spacingNote
 * @property {Facing | null} facing
 * @property {boolean} isUpsideDown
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

/** @typedef {"unread" | "empty" | "unchecked" | "begun" | "checked" | "problem"} Standing */

/**
 * @typedef {object} Status
 * @property {string} run
 * @property {number} revision rises whenever the overview changes
 * @property {string} problem
 * @property {string[]} notes
 * @property {{images: number | null, isBuiltin: boolean, training: number, nextAt: number | null, problem: string}} model
 * @property {Partial<Record<Standing, number>>} [counts]
 * @property {number[]} [efforts] the drags that each of the last images took
 * @property {number} [behind] the images whose points are still to be copied, or else drawn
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
 * @property {[string, Graphs, Record<string, string>][]} [joints] with their ranges in words, by column
 * @property {(number | null)[] | null} [times] of the frames, in seconds
 * @property {Record<number, (number | null)[][]>} [measured] the tracked points of each drawn frame
 * @property {boolean} [hasReport]
 * @property {string} [unit] of the joints' lengths
 */

export {};
