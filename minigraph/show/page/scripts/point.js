// The printed program at one choice of inputs. It computes only what is read, so a step of descent skips the rest.

import {
  addAt,
  cumsum,
  extremeAt,
  joined,
  matmul,
  picks,
  placeOfExtreme,
  places,
  power,
  rint,
  take,
} from "./arrays.js";

const helpers = { addAt, cumsum, extremeAt, joined, matmul, picks, placeOfExtreme, places, power, rint, take };
const { functions, steps, outputs } = program?.(helpers) ?? {};

const countFaults = (values) => values.reduce((count, x) => count + !Number.isFinite(x) + Number.isNaN(x), 0);

export class Point {
  // `given` has a flat array for each argument of the program that will be needed.
  constructor(given) {
    this.given = given;
    this.knownByLevel = [];
  }

  // The slot's numbers, each at the highest loss scale that it fits. See stable/loss_scaling.py.
  read(slot) {
    let level = lesson.lossScale.levels.length - 1;
    let values = this.readAt(level, slot);
    const faultsWithoutScaling = countFaults(values) && countFaults(this.readAt(0, slot));
    while (level && countFaults(values) > faultsWithoutScaling) {
      const lower = this.readAt(--level, slot);
      values = values.map((value, k) => (Number.isFinite(value) ? value : lower[k]));
    }
    return values;
  }

  // A step is `{ argument }`, or the number of its function and then those of its inputs.
  readAt(level, slot) {
    const known = (this.knownByLevel[level] ??= new Map());
    const waiting = [outputs[slot]]; // a stack of our own, since a long graph would overflow the browser's
    while (waiting.length) {
      const k = waiting.pop();
      if (known.has(k)) continue;
      if (!Array.isArray(steps[k])) {
        const { argument } = steps[k];
        known.set(k, argument === lesson.lossScale.argument ? [lesson.lossScale.levels[level]] : this.given[argument]);
        continue;
      }
      const [f, ...inputs] = steps[k];
      const missing = inputs.filter((input) => !known.has(input));
      if (missing.length) waiting.push(k, ...missing);
      else known.set(k, functions[f](...inputs.map((input) => known.get(input))));
    }
    return known.get(outputs[slot]);
  }

  isFinite(slot) {
    return this.read(slot).every(Number.isFinite);
  }

  // Whether the loss and the gradients of all variables are finite.
  isSound() {
    return this.isFinite(lesson.loss) && lesson.inputs.every(({ slope }) => slope === null || this.isFinite(slope));
  }
}
