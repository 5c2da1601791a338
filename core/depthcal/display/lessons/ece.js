// Lesson 2: how ECE is built, and why it is never 0.

const binEdges = (binCount) =>
  range(binCount)
    .filter((bin) => bin % 2)
    .map((bin) =>
      box(
        `bin ${bin}`,
        "band",
        [plotX(bin / binCount), PLOT.top],
        [plotX((bin + 1) / binCount), PLOT.bottom],
      ),
    );

function eceLesson({ real }, progress) {
  const questions = slider(progress, {
    name: "questions",
    label: "Questions",
    options: [20, 50, 100, 300, 1000, 3000, 10000],
    start: 100,
  });
  const bins = slider(progress, { name: "bins", label: "Bins", options: [1, 2, 5, 10, 20, 50], start: 10 });
  const sample = () => progress.get("sample", 0);
  const another = button("Draw another sample", () => progress.set({ sample: sample() + 1 }));
  const answers = (n = 100) => honestAnswers(n, sample());
  const model = (n = 100, binCount = 10) => ({ tone: "blue", scores: score(answers(n), binCount) });
  const withGaps = (series, ...marks) => diagram([series], marks, diagonal(), binGaps(series));

  const theAnswers = () => ({
    say:
      "Here are 100 answers from a simulated model. The surer it was, the further right an answer lies. " +
      "No single answer can tell you whether “70% sure” was fair.",
    picture: {
      marks: [bottomAxis("How sure"), answerDots(answers())],
      description:
        "The right answers lie mostly where the model was sure, and the wrong ones where it was not.",
    },
    legend: ANSWER_KEYS,
  });

  const theBins = () => ({
    say: [
      "So we sort the answers into ten ",
      term("bins"),
      " by confidence. Each bin becomes a point: how sure the model was there, and how often it was right.",
    ],
    picture: diagram([model()], binEdges(10), answerDots(answers())),
    legend: [...ANSWER_KEYS, { name: "a bin", tone: "blue" }],
  });

  const theGaps = () => ({
    say: [
      "Measure how far each point is from the line, and take the average, with fuller bins counting more. ",
      "That is the expected calibration error, or ",
      term("ECE"),
      ". Lower is better.",
    ],
    picture: withGaps(model(), binEdges(10)),
    figures: figures(model().scores, ["ece"]),
  });

  const theFloor = () => ({
    say: [
      "Yet this model is perfectly calibrated, because we built it so. Its gaps are all luck: draw again, and ",
      "they move. The ECE that luck alone gives on average is the ",
      term("noise floor"),
      ".",
    ],
    picture: withGaps(model(), binEdges(10)),
    figures: figures(model().scores, ["ece", "floor"]),
  });

  function yourTurn() {
    const series = model(questions.value, bins.value);
    return {
      say: "The model is still perfect. Can you make its ECE look worse than 20%? Can you get it under 1%?",
      picture: withGaps(series, binEdges(bins.value)),
      figures: figures(series.scores, ["ece", "floor"]),
      remark: "Few questions and many bins leave little in each bin, and that raises the floor.",
    };
  }

  const aRealModel = () => ({
    say: [
      "So read an ECE beside its noise floor: only what stands well above the floor is the model's fault. ",
      "Here is a real run, ",
      isolated(real.title),
      `, with ${count(real.scores.n)} answers${real.language && ` in ${real.language}`}.`,
    ],
    picture: withGaps({ tone: "blue", scores: real.scores }),
    figures: figures(real.scores, ["ece", "floor"]),
  });

  return {
    name: "ECE",
    title: "How far off is a model, in one number?",
    steps: [
      { show: theAnswers },
      { show: theBins },
      { show: theGaps },
      { show: theFloor, controls: [another] },
      { show: yourTurn, controls: [questions, bins, another] },
      { show: aRealModel },
    ],
    check: {
      question:
        "Model A has an ECE of 9% on 100 questions, and model B 5% on 10,000. Which is better calibrated?",
      choices: ["Quite possibly A", "Surely B"],
      right: 0,
      why:
        "With 100 questions even a perfect model shows about 10%, so A may be perfect. With 10,000 the noise " +
        "floor is about 1%, so B is surely off.",
    },
  };
}
