// The metrics of `depthcal.calibration.metrics`, for a list of answers {confidence, correct}.

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const mean = (items, valueOf) => sum(items, valueOf) / items.length;
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** Return a confidence's bin. Bins are closed on the right, and 0 falls in the first. */
function binOf(confidence, binCount) {
  let bin = 0;
  while (confidence > (bin + 1) / binCount) bin += 1;
  return bin;
}

/** Return the 95% Wilson interval of a proportion. */
function wilson(rate, n) {
  const z = 1.959964;
  const centre = rate + z ** 2 / (2 * n);
  const margin = z * Math.sqrt((rate * (1 - rate)) / n + z ** 2 / (4 * n ** 2));
  const scale = 1 + z ** 2 / n;
  return { low: Math.max(0, (centre - margin) / scale), high: Math.min(1, (centre + margin) / scale) };
}

/** Return how many right answers luck alone adds to a bin or takes from it, by de Moivre's formula. */
function expectedMiss(answers) {
  const n = answers.length;
  const expected = sum(answers, (answer) => answer.confidence);
  const variance = sum(answers, (answer) => answer.confidence * (1 - answer.confidence));
  if (variance <= 0 || expected >= n) return 0;
  const p = expected / n;
  const k = Math.floor(expected) + 1;
  const logChoose = sum(range(k), (index) => Math.log((n - index) / (index + 1)));
  const deviation = 2 * k * Math.exp(logChoose + k * Math.log(p) + (n - k + 1) * Math.log1p(-p));
  return deviation * Math.sqrt(variance / (expected * (1 - p)));
}

/** Return the chance that a right answer is surer than a wrong one, or null if there is no such pair. */
function auroc(answers) {
  const levels = new Map();
  for (const { confidence, correct } of answers) {
    if (!levels.has(confidence)) levels.set(confidence, { right: 0, wrong: 0 });
    levels.get(confidence)[correct ? "right" : "wrong"] += 1;
  }
  let wins = 0;
  let wrongSoFar = 0;
  for (const [, { right, wrong }] of [...levels].sort(([a], [b]) => a - b)) {
    wins += right * (wrongSoFar + wrong / 2); // a tie counts half
    wrongSoFar += wrong;
  }
  const pairs = wrongSoFar * (answers.length - wrongSoFar);
  return pairs ? wins / pairs : null;
}

function averages(answers) {
  return {
    n: answers.length,
    confidence: mean(answers, (answer) => answer.confidence),
    accuracy: mean(answers, (answer) => answer.correct),
  };
}

/** Return every metric and the bins that hold answers, as `api.exports.lessons.scored` does for a real run. */
function score(answers, binCount = 10) {
  const groups = range(binCount).map(() => []);
  for (const answer of answers) groups[binOf(answer.confidence, binCount)].push(answer);
  const bins = groups
    .map((group, bin) => ({ bin, ...averages(group) }))
    .filter((bin) => bin.n)
    .map((bin) => ({ ...bin, ...wilson(bin.accuracy, bin.n) }));
  return {
    ...averages(answers),
    ece: sum(bins, (bin) => bin.n * Math.abs(bin.confidence - bin.accuracy)) / answers.length,
    floor: sum(groups, expectedMiss) / answers.length,
    brier: mean(answers, (answer) => (answer.confidence - answer.correct) ** 2),
    auroc: auroc(answers),
    bins,
  };
}

/** Return the probabilities of options with these scores, at a temperature. */
function softmax(scores, temperature = 1) {
  const top = Math.max(...scores);
  const weights = scores.map((value) => Math.exp((value - top) / temperature));
  const total = sum(weights, (weight) => weight);
  return weights.map((weight) => weight / total);
}
