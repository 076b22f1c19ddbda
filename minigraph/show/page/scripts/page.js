// The live page. Python writes `program` (javascript.py) and `lesson` before this script. A slot is the number of one of
// the program's outputs. `lesson` has:
//
//   views, packedViews, opensAll   views.py     where each box leads; if live, the slots of each box (live.py)
//   questions                      quiz.py      in order, each with its slot or its answer
//
// and if `isLive`:
//
//   inputs       inputs.py    each one's first numbers, its kind, and the slots of its value and its gradient
//   loss         live.py      its slot
//   conditions   path.py      under which this graph holds
//   faults       faults.py    the steps, by which a NaN is traced back
//   fit          fit.py       what to plot, or null

import { recall } from "./address.js";
import { startCalls, unpackViews } from "./calls.js";
import { startCamera } from "./camera.js";
import { startDescent, stop } from "./descent.js";
import { byId } from "./dom.js";
import { startFit } from "./fit.js";
import { startInputs } from "./inputs.js";
import { startKeys } from "./keys.js";
import { startNumbers } from "./numbers.js";
import { startPath } from "./path.js";
import { startQuiz } from "./quiz.js";
import { startSteps } from "./steps.js";

// The address is read in this order: the inputs, then the view, then the step within it.
if (lesson.isLive) {
  startDescent();
  startPath();
  startInputs();
  startNumbers();
  byId("quiz").addEventListener("click", stop);
}
if (lesson.fit) startFit();
startCamera();
startCalls();
startSteps();
startKeys();
startQuiz();
window.addEventListener("hashchange", recall);
recall();
if (lesson.packedViews) unpackViews();
