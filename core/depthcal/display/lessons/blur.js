// Lesson 4: a model can have an ECE of 0 and be useless.

function blurLesson(content, progress) {
  const blur = slider(progress, {
    name: "blur",
    label: "Blur",
    options: range(11).map((step) => step / 10),
    format: percent,
  });

  function blurredBy(share, metrics) {
    const answers = blurredAnswers(share);
    const scores = score(answers);
    return {
      picture: diagram([{ tone: "blue", scores }], diagonal(), answerDots(answers.slice(0, 150))),
      legend: [...ANSWER_KEYS, { name: "a bin", tone: "blue" }],
      figures: figures(scores, metrics),
    };
  }

  const useful = () => ({
    say:
      "This simulated model is calibrated, and it is also useful: its right answers are mostly the sure ones, " +
      `so you know which to trust. The small dots are a few of its ${count(SIMULATED_QUESTIONS)} answers.`,
    ...blurredBy(0, ["ece"]),
  });

  const blurring = () => ({
    say:
      "Now let it get lazy. For more and more answers, it just states its overall success rate. " +
      "Blur it all the way. Does ECE notice?",
    ...blurredBy(blur.value, ["ece"]),
    remark: blur.value === 1 && "It is perfectly calibrated, and it tells you nothing.",
  });

  const ranking = () => ({
    say: [
      "Pick one right answer and one wrong one. How often was the model surer of the right one? That is the ",
      term("AUROC"),
      ". At 50% its confidence is no better than a coin. Move the blur again.",
    ],
    ...blurredBy(blur.value, ["ece", "auroc"]),
  });

  const squaredError = () => ({
    say: [
      "The ",
      term("Brier score"),
      " notices too. It is the mean squared distance from each confidence to what happened: 100% if right, ",
      "and 0% if wrong. To keep it low, a model must be both calibrated and useful.",
    ],
    ...blurredBy(blur.value, ["ece", "auroc", "brier"]),
  });

  return {
    name: "Usefulness",
    title: "Can a calibrated model be useless?",
    steps: [
      { show: useful },
      { show: blurring, controls: [blur] },
      { show: ranking, controls: [blur] },
      { show: squaredError, controls: [blur] },
    ],
    check: {
      question: "A model guesses among four options and always says 25%. What is its ECE?",
      choices: ["About 0%", "About 25%", "About 75%"],
      right: 0,
      why: "It is right as often as it says, and it is useless. Always read ECE beside accuracy and AUROC.",
    },
  };
}
