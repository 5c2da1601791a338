// Lesson 3: one number that changes a model's confidence, and none of its answers.

const EXAMPLE_SCORES = { A: 2, B: 7, C: 4, D: 1 };

/** A column for each option of one question, as high as its probability. */
function optionColumns(temperature) {
  const probabilities = softmax(Object.values(EXAMPLE_SCORES), temperature);
  const centre = (index) => (index + 0.5) / probabilities.length;
  const ticks = Object.entries(EXAMPLE_SCORES).map(([letter, value], index) => [
    centre(index),
    `${letter}: score ${value}`,
  ]);
  const columns = probabilities.map((probability, index) => {
    const [x, y] = [plotX(centre(index)), plotY(probability)];
    const tone = probability === Math.max(...probabilities) ? "blue" : "grey";
    return [
      box(`column ${index}`, tone, [x - 30, y], [x + 30, PLOT.bottom]),
      label(`probability ${index}`, "title middle", x, y - 11, percent(probability)),
    ];
  });
  return {
    marks: [rateAxis("Probability"), bottomAxis("The options of one question", ticks), columns],
    description: `The options have the probabilities ${probabilities.map((each) => percent(each)).join(", ")}.`,
  };
}

function temperatureLesson(content, progress) {
  const dial = { label: "Temperature", options: range(19).map((step) => (step + 2) / 4), start: 1 };
  const ofOne = slider(progress, { ...dial, name: "temperature of one" });
  const ofAll = slider(progress, { ...dial, name: "temperature" });

  function atTemperature(temperature) {
    const series = { tone: "blue", scores: score(overconfidentAnswers(temperature)) };
    return {
      picture: diagram([series], diagonal(), sides(), binGaps(series)),
      figures: figures(series.scores, ["confidence", "accuracy", "ece"]),
    };
  }

  const theScores = () => ({
    say:
      "A model gives each option a score, and turns the scores into probabilities. The further the top score " +
      "is ahead, the surer the model sounds.",
    picture: optionColumns(1),
  });

  const theDial = () => ({
    say: [
      "Divide all the scores by one number first. It is called the ",
      term("temperature"),
      ". Above 1 the model is less sure, and below 1 it is surer. Can you make it prefer another option?",
    ],
    picture: optionColumns(ofOne.value),
    remark: ofOne.value !== 1 && "B is still ahead. Dividing never changes the order.",
  });

  const tooSure = () => ({
    say:
      `Now take ${count(SIMULATED_QUESTIONS)} answers from a simulated model. Its points lie below the line, ` +
      "so it is surer than it should be.",
    ...atTemperature(1),
  });

  function yourTurn() {
    const off = ofAll.value < TOO_SURE_BY ? "It is still too sure." : "Now it is too shy.";
    return {
      say: "Find the temperature that mends it. Watch which figure never moves.",
      ...atTemperature(ofAll.value),
      remark: ofAll.value === TOO_SURE_BY ? "That is the one." : off,
    };
  }

  const mended = () => ({
    say: [
      `At ${TOO_SURE_BY} the model is about as sure as it is right. It has learnt nothing, and all its answers `,
      "are the same as before. This cure is called ",
      term("temperature scaling"),
      ".",
    ],
    ...atTemperature(TOO_SURE_BY),
  });

  return {
    name: "Temperature",
    title: "Can one number cure a model that is too sure?",
    steps: [
      { show: theScores },
      { show: theDial, controls: [ofOne] },
      { show: tooSure },
      { show: yourTurn, controls: [ofAll] },
      { show: mended },
    ],
    check: {
      question: "Can a temperature make a model more accurate?",
      choices: ["Yes, the right one can", "No, never"],
      right: 1,
      why: "It keeps the order of the options, so every answer stays. It changes only how sure the model claims to be.",
    },
  };
}
