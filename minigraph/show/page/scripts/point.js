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

export class Point {
  // `given` has a flat array for each argument of the program that will be needed.
  constructor(given) {
    this.given = given;
    this.known = new Map();
  }

  // A step is `{ argument }`, or the number of its function and then those of its inputs.
  read(slot) {
    const waiting = [outputs[slot]]; // a stack of our own, since a long graph would overflow the browser's
    while (waiting.length) {
      const k = waiting.pop();
      if (this.known.has(k)) continue;
      if (!Array.isArray(steps[k])) {
        this.known.set(k, this.given[steps[k].argument]);
        continue;
      }
      const [f, ...inputs] = steps[k];
      const missing = inputs.filter((input) => !this.known.has(input));
      if (missing.length) waiting.push(k, ...missing);
      else this.known.set(k, functions[f](...inputs.map((input) => this.known.get(input))));
    }
    return this.known.get(outputs[slot]);
  }

  isFinite(slot) {
    return this.read(slot).every(Number.isFinite);
  }

  // Whether the loss and the gradients of all variables are finite.
  isSound() {
    return this.isFinite(lesson.loss) && lesson.inputs.every(({ slope }) => slope === null || this.isFinite(slope));
  }
}
