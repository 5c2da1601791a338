// The parts of a reliability diagram, which the lessons bring in one at a time.

const diagramAxes = () => [rateAxis("How often right"), bottomAxis("How sure")];

const diagonal = () =>
  line("diagonal", "diagonal", [
    [plotX(0), plotY(0)],
    [plotX(1), plotY(1)],
  ]);

const sides = () => [
  label("too shy", "aside", plotX(0.04), plotY(0.87), "too shy"),
  label("too sure", "aside end", plotX(0.9), plotY(0.13), "too sure"),
];

const binCentre = (bin) => [plotX(bin.confidence), plotY(bin.accuracy)];

/** A point for each bin of a series {tone, scores}. A larger point holds more answers. */
function binPoints({ tone, scores }) {
  const radius = (bin) => 3 + 15 * Math.sqrt(bin.n / scores.n);
  return scores.bins.map((bin) => dot(`${tone} ${bin.bin}`, `point ${tone}`, ...binCentre(bin), radius(bin)));
}

/** An upright bar through a bin, from one rate to another. */
function binBar(key, look, bin, width, from, to) {
  const x = plotX(bin.confidence);
  return box(`${key} ${bin.bin}`, look, [x - width / 2, plotY(from)], [x + width / 2, plotY(to)]);
}

/** Each bin's distance from the diagonal. A bar is as wide as its bin is full, so their area shows the ECE. */
const binGaps = ({ scores }) =>
  scores.bins.map((bin) =>
    binBar("gap", "red", bin, 0.5 + (40 * bin.n) / scores.n, bin.confidence, bin.accuracy),
  );

const binIntervals = ({ tone, scores }) =>
  scores.bins.map((bin) => binBar(`${tone} interval`, `faint ${tone}`, bin, 3, bin.low, bin.high));

/** A small dot for each answer: the right ones along the top, and the wrong ones along the bottom. */
function answerDots(answers) {
  return answers.map(({ confidence, correct }, index) => {
    const spread = 0.015 + 0.08 * ((index * 0.618) % 1); // so that equal answers do not hide each other
    const y = plotY(correct ? 1 - spread : spread);
    return dot(`answer ${index}`, `answer ${correct ? "green" : "red"}`, plotX(confidence), y, 3.5);
  });
}

const ANSWER_KEYS = [
  { name: "a right answer", tone: "green" },
  { name: "a wrong answer", tone: "red" },
];

/** A picture of these series' bins, above the axes and any other marks. */
function diagram(series, ...marks) {
  const inWords = ({ name = "The model", scores }) =>
    `${name}: ${scores.bins.map((bin) => `${percent(bin.confidence)} sure, ${percent(bin.accuracy)} right`).join("; ")}.`;
  return { marks: [diagramAxes(), marks, series.map(binPoints)], description: series.map(inWords).join(" ") };
}
